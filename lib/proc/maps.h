/* What only smaps says about mappings. It walks the page tables, so never read it in a pause. */
#pragma once

#include "base/ranges.h"
#include "proc/proc.h"

/* Each set is normalized, and made of whole mappings. */
struct mapping_traits {
    range_set dont_dump; /* MADV_DONTDUMP. */
    range_set device;    /* Reading it may have effects. */
    range_set huge;      /* hugetlbfs. */
    range_set forked;    /* It has pages that another process maps too. */
    range_set empty;     /* Nothing is resident or swapped. */
};

/* Adds to `traits`. */
void proc_read_traits(const struct proc *proc, struct mapping_traits *traits);
void mapping_traits_free(struct mapping_traits *traits);
