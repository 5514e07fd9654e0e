/* Which pages a process has, without faulting any in. */
#pragma once

#include "base/ranges.h"
#include "proc/proc.h"

struct pagemap {
    int fd;
    uint64_t page_size;
    bool can_scan; /* Since Linux 6.7. Without it, a search takes time for absent pages too. */
    bool knows_guards;
};

enum page_kind {
    PAGES_HELD,    /* Resident or swapped. */
    PAGES_PRIVATE, /* The same, but not those that are still a file's own. */
};

/* `pagemap_close` follows whatever the result. */
bool pagemap_open(struct pagemap *pagemap, const struct proc *proc, struct error *error);
void pagemap_close(struct pagemap *pagemap);

/* Appends the pages of that kind within `range`, which is aligned to them. */
void pagemap_find(const struct pagemap *pagemap, struct range range, enum page_kind kind,
                  range_set *out);

/* These act only where a userfaultfd watches for writes, and need `can_scan`. */
void pagemap_protect(const struct pagemap *pagemap, struct range range);
/* Appends the pages that were not written since they were protected. */
void pagemap_find_protected(const struct pagemap *pagemap, struct range range, range_set *out);
