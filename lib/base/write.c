#include "base/write.h"

#include <errno.h>

bool write_all(int fd, struct span bytes)
{
    for (size_t done = 0; done < bytes.size;) {
        const ssize_t wrote = TEMP_FAILURE_RETRY(write(fd, bytes.data + done, bytes.size - done));
        if (wrote < 0)
            return false;
        done += (size_t)wrote;
    }
    return true;
}

bool write_all_at(int fd, struct span bytes, uint64_t offset)
{
    for (size_t done = 0; done < bytes.size;) {
        const ssize_t wrote = TEMP_FAILURE_RETRY(
            pwrite(fd, bytes.data + done, bytes.size - done, (off_t)(offset + done)));
        if (wrote < 0)
            return false;
        done += (size_t)wrote;
    }
    return true;
}
