#include "io/spool.h"

#include "base/write.h"
#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define CHECK_INTERVAL (16 * MIB)
#define SMALL_INPUT (256 * KIB)
#define KEEP_FREE (64 * MIB)

enum { HOLE_SIZE = 4096 };

uint64_t spool_seconds_allowed(uint64_t packed_size)
{
    return 4 + (MAX(packed_size, SMALL_INPUT) - SMALL_INPUT) / (32 * KIB);
}

uint64_t spool_memory_allowed(uint64_t packed_size)
{
    return 768 * MIB + (spool_seconds_allowed(packed_size) - spool_seconds_allowed(0)) * GIB;
}

static bool refuse(struct error *error)
{
    return error_set(error,
                     "cannot be unpacked: %m; set TMPDIR to a folder on disk with room for it");
}

bool spool_open(struct spool *spool, struct error *error)
{
    *spool = (struct spool){.fd = -1};
    for (size_t i = 0; spool->fd < 0 && file_temporary_folder(i); i++)
        spool->fd = open(file_temporary_folder(i), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    if (spool->fd < 0)
        spool->fd = memfd_create("core", MFD_CLOEXEC);
    return spool->fd >= 0 || refuse(error);
}

/* Going past the limit would end the program with SIGXFSZ. */
static bool size_allowed(uint64_t size, struct error *error)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur ||
           error_set(error, "cannot be unpacked within the file size limit; raise `ulimit -f`");
}

static bool has_room(struct spool *spool, size_t size)
{
    spool->unchecked += size;
    if (spool->unchecked < CHECK_INTERVAL)
        return true;
    struct statfs disk;
    struct stat file;
    if (fstatfs(spool->fd, &disk) != 0 || fstat(spool->fd, &file) != 0)
        return true;
    const bool fills_memory =
        disk.f_type == TMPFS_MAGIC &&
        (uint64_t)file.st_blocks * S_BLKSIZE > spool_memory_allowed(spool->packed_size);
    if (!fills_memory && (!disk.f_blocks || disk.f_bavail * (uint64_t)disk.f_frsize >= KEEP_FREE)) {
        spool->unchecked = 0;
        return true;
    }
    errno = ENOSPC;
    return false;
}

static bool write_run(struct spool *spool, uint64_t offset, const uint8_t *bytes, size_t size)
{
    return has_room(spool, size) && write_all_at(spool->fd, (struct span){bytes, size}, offset);
}

bool spool_write(struct spool *spool, uint64_t offset, struct span bytes, struct error *error)
{
    if (!size_allowed(offset + bytes.size, error))
        return false;
    size_t run = 0; /* Where the bytes that are yet to be written begin. */
    for (size_t at = 0, size; at < bytes.size; at += size) {
        size = MIN(bytes.size - at, HOLE_SIZE - (offset + at) % HOLE_SIZE);
        if (bytes.data[at] || memcmp(bytes.data + at, bytes.data + at + 1, size - 1) != 0)
            continue;
        if (!write_run(spool, offset + run, bytes.data + run, at - run))
            return refuse(error);
        run = at + size;
    }
    return write_run(spool, offset + run, bytes.data + run, bytes.size - run) || refuse(error);
}

bool spool_resize(struct spool *spool, uint64_t size, struct error *error)
{
    return size_allowed(size, error) && (ftruncate(spool->fd, (off_t)size) == 0 || refuse(error));
}
