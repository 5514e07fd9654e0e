#include "capture/crashed/disk_limit.h"

#include "io/output_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

static uint64_t space_of_captures(DIR *folder, const char *base)
{
    AUTO_FREE char *start = xasprintf("%s.", base);
    uint64_t used = 0;
    struct stat status;
    /* Another user's files do not count: in a shared folder they could use up the limit. */
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (starts_with(entry->d_name, start) &&
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(status.st_mode) && status.st_uid == geteuid())
            used += (uint64_t)status.st_blocks * S_BLKSIZE;
    return used;
}

uint64_t disk_limit_room(const char *prefix, uint64_t limit, uint64_t taken)
{
    AUTO_FREE char *path = output_folder_of(prefix);
    struct statvfs system;
    DIR *folder = statvfs(path, &system) == 0 ? opendir(path) : NULL;
    if (!folder)
        return 0;
    const uint64_t used = space_of_captures(folder, lbasename(prefix));
    closedir(folder);
    const uint64_t size = system.f_blocks * (uint64_t)system.f_frsize;
    const uint64_t available = system.f_bavail * (uint64_t)system.f_frsize + taken;
    const uint64_t allowed = limit ?: size / 10;
    return MIN(allowed - MIN(used, allowed), available - MIN(MIN(size / 20, GIB), available));
}
