#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

int file_open_regular(const char *path, struct stat *status)
{
    if (stat(path, status) != 0)
        return -1;
    /* The size also rules out the files in /proc that block. */
    if (S_ISREG(status->st_mode) && status->st_size > 0) {
        const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        if (fd < 0 || (fstat(fd, status) == 0 && S_ISREG(status->st_mode)))
            return fd;
        close(fd);
    }
    errno = EINVAL;
    return -1;
}

size_t file_read_at(int fd, uint64_t offset, void *out, size_t size)
{
    size_t done = 0;
    while (done < size) {
        const ssize_t got = pread(fd, (uint8_t *)out + done, size - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            break;
    }
    return done;
}

uint64_t file_size(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

struct span file_map(int fd)
{
    const size_t size = (size_t)MIN(file_size(fd), SIZE_MAX);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED && errno == ENOMEM && size < IMPLAUSIBLE_SIZE)
        xmalloc_failed(size);
    return bytes == MAP_FAILED ? (struct span){NULL, 0} : (struct span){bytes, size};
}

void file_unmap(struct span bytes)
{
    if (bytes.data)
        munmap((void *)bytes.data, bytes.size);
}

const char *file_temporary_folder(size_t choice)
{
    const char *const folders[] = {getenv("TMPDIR"), "/var/tmp", "/tmp", "."};
    choice += !folders[0] || !folders[0][0];
    return choice < ARRAY_SIZE(folders) ? folders[choice] : NULL;
}
