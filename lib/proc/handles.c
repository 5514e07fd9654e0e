#include "proc/handles.h"

#include "base/addrmap.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <xxhash.h>

/* The kernel checks the right to read these when they are opened, and not again. */
static const char *const ENTRIES[] = {"maps",   "smaps",  "coredump_filter",
                                      "status", "limits", "cgroup"};

struct proc_handles {
    int entries[ARRAY_SIZE(ENTRIES)];
    struct addrmap files; /* From `file_key` to a descriptor, or -1. */
    VEC(int) descriptors;
};

/* Device and inode can repeat: on btrfs, on overlayfs, and among System V segments. */
static uint64_t file_key(const struct mapping *mapping)
{
    const uint64_t identity[] = {mapping->device, mapping->inode,
                                 XXH3_64bits(mapping->path, strlen(mapping->path))};
    return XXH3_64bits(identity, sizeof identity);
}

static void open_files(struct proc_handles *handles, const struct proc *proc,
                       const mapping_list *mappings, bool executable)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    VEC_EACH (mapping, mappings) {
        if (handles->descriptors.count >= limit.rlim_cur / 4) /* The rest is for their copies. */
            return;
        if (!mapping->path || mapping->executable != executable ||
            addrmap_find(&handles->files, file_key(mapping)))
            continue;
        int *fd = addrmap_add(&handles->files, file_key(mapping), sizeof *fd);
        *fd = proc_open_mapped(proc, mapping);
        VEC_PUSH(&handles->descriptors, *fd);
    }
}

struct proc_handles *proc_handles_open(const struct proc *proc, const mapping_list *mappings)
{
    struct proc_handles *handles = xcalloc(1, sizeof *handles);
    for (size_t i = 0; i < ARRAY_SIZE(ENTRIES); i++) {
        handles->entries[i] = proc_open_entry(proc, ENTRIES[i], O_RDONLY);
        VEC_PUSH(&handles->descriptors, handles->entries[i]);
    }
    /* A search index can have more files than we may open, and a report needs only the code. */
    open_files(handles, proc, mappings, true);
    open_files(handles, proc, mappings, false);
    return handles;
}

void proc_handles_close(struct proc_handles *handles)
{
    if (!handles)
        return;
    VEC_EACH (fd, &handles->descriptors)
        close_pointee(fd);
    VEC_FREE(&handles->descriptors);
    addrmap_free(&handles->files);
    free(handles);
}

static int rewound_copy(int fd)
{
    return lseek(fd, 0, SEEK_SET) == 0 ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
}

int proc_handles_entry(const struct proc_handles *handles, const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(ENTRIES); i++)
        if (strcmp(name, ENTRIES[i]) == 0)
            return rewound_copy(handles->entries[i]);
    return -1;
}

int proc_handles_mapped(const struct proc_handles *handles, const struct mapping *mapping)
{
    const int *fd = addrmap_find(&handles->files, file_key(mapping));
    return fd ? rewound_copy(*fd) : -1;
}
