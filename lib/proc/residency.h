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
    PAGES_RESIDENT,
};

/* On failure `fd` is -1, and every page is unknown. */
void pagemap_open(struct pagemap *pagemap, const struct proc *proc);
void pagemap_close(struct pagemap *pagemap);

/* Appends the pages of that kind within `range`, which is aligned to them. */
void pagemap_find(const struct pagemap *pagemap, struct range range, enum page_kind kind,
                  range_set *out);

enum page_state {
    PAGE_UNKNOWN,
    PAGE_ABSENT,
    PAGE_HELD,
    PAGE_MAYBE_FORKED, /* Held, and perhaps by a forked relative too. */
};

/* Of the page that holds `address`; one system call. */
enum page_state pagemap_state(const struct pagemap *pagemap, uint64_t address);
/* Whether MADV_GUARD_INSTALL has made a page of the range a guard, which maps does not show. */
bool pagemap_has_guard(const struct pagemap *pagemap, struct range range);

/* These act only where a userfaultfd watches for writes, and need `can_scan`. */
void pagemap_protect(const struct pagemap *pagemap, struct range range);
/* Appends the pages that were not written since they were protected. */
void pagemap_find_protected(const struct pagemap *pagemap, struct range range, range_set *out);
