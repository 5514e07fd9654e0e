#include "io/sink.h"

#include "base/text.h"
#include "base/write.h"
#include "io/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define AMPLE_HEADROOM (128 * MIB)
#define SMALLER "write to another disk (-o), or use --stacks"

void sink_init(struct sink *sink, int fd, const char *label, uint64_t headroom)
{
    struct statfs system = {0};
    fstatfs(fd, &system);
    *sink = (struct sink){
        .fd = fd,
        .label = label,
        .in_memory = system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC,
        .on_ext4 = system.f_type == EXT4_SUPER_MAGIC,
        .headroom = headroom,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
}

/* The rest is for our own buffers, and for the target to grow in. */
static uint64_t memory_allowance(const struct sink *sink)
{
    return sink->headroom / 2;
}

static bool out_of_memory(const struct sink *sink, uint64_t needed, struct error *error)
{
    return error_set(error,
                     "cannot write %s: it needs %s on tmpfs, which counts as memory, and only %s "
                     "of that can be spared; " SMALLER,
                     sink->label, size_text(needed).text, size_text(memory_allowance(sink)).text);
}

bool sink_has_room(const struct sink *sink, uint64_t length, uint64_t data, struct error *error)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && length > limit.rlim_cur)
        return error_set(error,
                         "cannot write %s: it needs a length of %s, and the file size limit is %s; "
                         "raise it with ulimit -f",
                         sink->label, size_text(length).text, size_text(limit.rlim_cur).text);
    struct statfs system;
    if (fstatfs(sink->fd, &system) == 0 && system.f_blocks) {
        const uint64_t available = system.f_bavail * (uint64_t)system.f_frsize;
        if (data > available)
            return error_set(error,
                             "cannot write %s: it needs %s of disk space, and %s is free; free "
                             "some, " SMALLER,
                             sink->label, size_text(data).text, size_text(available).text);
    }
    return !sink->in_memory || data <= memory_allowance(sink) || out_of_memory(sink, data, error);
}

bool sink_fail(struct sink *sink)
{
    int none = 0;
    atomic_compare_exchange_strong(&sink->failure, &none, errno);
    return false;
}

static uint64_t space_taken(const struct sink *sink)
{
    struct stat status;
    return fstat(sink->fd, &status) == 0 ? (uint64_t)status.st_blocks * S_BLKSIZE : 0;
}

static bool give_back_memory(const struct sink *sink)
{
    if (sink->in_memory) {
        errno = ENOMEM;
        return space_taken(sink) <= memory_allowance(sink);
    }
    if (fdatasync(sink->fd) != 0)
        return errno == EINVAL || errno == EROFS; /* A pipe or a socket. */
    posix_fadvise(sink->fd, 0, 0, POSIX_FADV_DONTNEED);
    return true;
}

static void settle(struct sink *sink)
{
    sink->unsettled = 0;
    if (!give_back_memory(sink))
        sink_fail(sink);
}

/* The lock makes every writer wait while one of them settles. */
static bool account(struct sink *sink, size_t size)
{
    pthread_mutex_lock(&sink->lock);
    sink->unsettled += size;
    if (sink->unsettled > sink->headroom / (sink->in_memory ? 16 : 4))
        settle(sink);
    pthread_mutex_unlock(&sink->lock);
    return !sink->failure;
}

void sink_make_way(struct sink *sink)
{
    if (sink->headroom < AMPLE_HEADROOM)
        settle(sink);
}

/* Otherwise ext4 reserves block by block (delayed allocation), while it holds the file's lock. */
void sink_prepare(const struct sink *sink, uint64_t offset, size_t size)
{
    if (sink->on_ext4 && size >= 128 * KIB)
        fallocate(sink->fd, FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)size);
}

/* A write gets page cache in blocks of its own size. Larger ones save little, and where a virtual
 * machine gives its free memory back to the host, they more often have to be fetched from there. */
static struct span take_part(const struct sink *sink, struct span *bytes, uint64_t offset)
{
    enum { PART_SIZE = 128 * 1024 };
    const size_t size = MIN(bytes->size, sink->on_ext4 ? PART_SIZE - offset % PART_SIZE : SIZE_MAX);
    *bytes = (struct span){bytes->data + size, bytes->size - size};
    return (struct span){bytes->data - size, size};
}

bool sink_write_at(struct sink *sink, struct span bytes, uint64_t offset)
{
    bool ok = account(sink, bytes.size);
    for (struct span part; ok && bytes.size; offset += part.size) {
        part = take_part(sink, &bytes, offset);
        ok = write_all_at(sink->fd, part, offset) || sink_fail(sink);
    }
    return ok;
}

bool sink_append(struct sink *sink, struct span bytes)
{
    bool ok = account(sink, bytes.size);
    while (ok && bytes.size)
        ok = write_all(sink->fd, take_part(sink, &bytes, 0)) || sink_fail(sink);
    return ok;
}

bool sink_extend(struct sink *sink, uint64_t length)
{
    return ftruncate(sink->fd, (off_t)length) == 0 || sink_fail(sink);
}

bool sink_check(const struct sink *sink, struct error *error)
{
    if (sink->failure == ENOMEM && sink->in_memory)
        return out_of_memory(sink, space_taken(sink), error);
    errno = sink->failure;
    return !errno || output_failed(sink->label, error);
}
