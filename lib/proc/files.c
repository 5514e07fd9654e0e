/* Opening the files of a process that may live in another root, and may be hostile. */
#include "proc/proc.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

/* 0 matches anything. */
struct identity {
    uint64_t device, inode;
};

/* Takes over `handle`, an O_PATH descriptor: opening a device or a FIFO may block or act. */
static int open_if_regular(int handle, struct identity wanted)
{
    AUTO_CLOSE const int held = handle;
    struct stat status;
    if (held < 0 || fstat(held, &status) != 0 || !S_ISREG(status.st_mode) ||
        (wanted.device && wanted.device != status.st_dev) ||
        (wanted.inode && wanted.inode != status.st_ino))
        return -1;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", held);
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static int open_in_root(const struct proc *proc, const char *path, struct identity wanted)
{
    AUTO_FREE char *entry = xasprintf("root%s", path);
    return open_if_regular(proc_open_entry(proc, entry, O_PATH), wanted);
}

/* Without privileges, this is the only way to a deleted file or a memfd. */
static int open_among_descriptors(const struct proc *proc, const struct mapping *mapping)
{
    DIR *listing = proc_open_listing(proc, "fd");
    if (!listing)
        return -1;
    const int directory = dirfd(listing);
    int fd = -1;
    for (const struct dirent *entry; fd < 0 && (entry = readdir(listing));) {
        char path[PATH_MAX] = "";
        if (readlinkat(directory, entry->d_name, path, sizeof path - 1) > 0 &&
            strcmp(path, mapping->path) == 0)
            fd = open_if_regular(openat(directory, entry->d_name, O_PATH | O_CLOEXEC),
                                 (struct identity){.inode = mapping->inode});
    }
    closedir(listing);
    return fd;
}

static int open_link(const struct proc *proc, const struct mapping *mapping, int flags)
{
    char entry[64];
    snprintf(entry, sizeof entry, "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    return proc_open_entry(proc, entry, O_PATH | flags);
}

const char *proc_mapped_path(const struct proc *proc, const struct mapping *mapping,
                             struct arena *arena)
{
    /* maps writes a line break like this, and leaves a backslash as it is. */
    if (mapping->path && strstr(mapping->path, "\\012")) {
        AUTO_CLOSE const int link = open_link(proc, mapping, O_NOFOLLOW);
        char path[PATH_MAX];
        const ssize_t length = readlinkat(link, "", path, sizeof path);
        if (length > 0)
            return arena_string(arena, path, (size_t)length);
    }
    return arena_strdup(arena, mapping->path);
}

int proc_open_mapped(const struct proc *proc, const struct mapping *mapping)
{
    if (!mapping->device || !mapping->path)
        return -1;
    /* On overlayfs and btrfs, maps and stat name different devices for one file. */
    const struct identity by_inode = {.inode = mapping->inode};
    const struct identity exactly = {mapping->device, mapping->inode};
    int fd = open_if_regular(open_link(proc, mapping, 0), by_inode);
    if (fd >= 0 || *mapping->path != '/' || !mapping->inode)
        return fd;
    fd = open_in_root(proc, mapping->path, by_inode);
    if (fd < 0) /* After a chroot, maps gives the path from our root. */
        fd = open_if_regular(open(mapping->path, O_PATH | O_CLOEXEC), exactly);
    if (fd < 0)
        fd = open_if_regular(proc_open_entry(proc, "exe", O_PATH), exactly);
    return fd < 0 ? open_among_descriptors(proc, mapping) : fd;
}
