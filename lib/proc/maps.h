/* What kind of memory a mapping is. */
#pragma once

#include "base/ranges.h"
#include "proc/proc.h"

static inline bool mapping_is_accessible(const struct mapping *mapping)
{
    return mapping->readable || mapping->writable || mapping->executable;
}

/* Private memory whose absent pages are zeros. */
bool mapping_is_anonymous(const struct mapping *mapping);
/* Its file has no name, so a core is the only place to find its contents. */
bool mapping_is_deleted(const struct mapping *mapping);
/* By the names that the kernel gives them: [vdso] and [stack]. */
bool mapping_is_vdso(const struct mapping *mapping);
bool mapping_is_main_stack(const struct mapping *mapping);
/* The main stack, or memory above a guard. `below` is the mapping before it, or NULL. */
bool mapping_looks_like_stack(const struct mapping *mapping, const struct mapping *below);

/* What only smaps tells. Each set is normalized, and made of whole mappings. */
struct mapping_traits {
    range_set dont_dump; /* MADV_DONTDUMP. */
    range_set device;    /* Reading it may have effects. */
    range_set huge;      /* hugetlbfs. */
    range_set forked;    /* It has pages that another process maps too. */
    range_set empty;     /* Nothing is resident or swapped. */
};

/* Adds to `traits`. Call it seldom, and never in a pause: the kernel visits every resident page of
 * a mapping under one lock, which most kernels share with all of the process's mmap and munmap. */
void proc_read_traits(const struct proc *proc, struct mapping_traits *traits);
void mapping_traits_free(struct mapping_traits *traits);
