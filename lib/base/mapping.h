/* One mapping of an address space, as /proc/PID/maps or a core describes it. */
#pragma once

#include "base/vec.h"

struct mapping {
    uint64_t start, end;
    uint64_t offset;        /* In the file, in bytes. */
    uint64_t device, inode; /* 0 if anonymous or unknown. */
    const char *path;       /* As the kernel prints it, "[stack]" and " (deleted)" too; or NULL. */
    bool readable, writable, executable, shared;
};

/* Sorted by address, without overlaps. */
typedef VEC(struct mapping) mapping_list;

/* NULL if nothing is mapped there. */
static inline const struct mapping *mappings_find(const mapping_list *mappings, uint64_t address)
{
    const size_t below = VEC_COUNT_UP_TO(mappings, start, address);
    return below && address < mappings->items[below - 1].end ? &mappings->items[below - 1] : NULL;
}

/* Whether the path names HotSpot's library, with any suffix such as " (deleted)". NULL does not. */
static inline bool is_libjvm(const char *path)
{
    return path && starts_with(lbasename(path), "libjvm.so");
}

/* ZGC keeps its heap in a memfd, or in a file that it deletes at once. NULL names neither. */
static inline bool is_java_heap_file(const char *path)
{
    const char *name = path ? lbasename(path) : "";
    return (starts_with(name, "memfd:java_heap") || starts_with(name, "java_heap.")) &&
           strstr(name, " (deleted)");
}

/* Whether a mapping's path names a file, unlike NULL, "[heap]" or "[vdso]". The kernel's paths are
 * absolute, but those of other writers of cores need not be. */
static inline bool names_file(const char *path)
{
    return path && !(path[0] == '[' && path[strlen(path) - 1] == ']');
}
