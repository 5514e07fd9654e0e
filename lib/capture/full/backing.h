/* The files behind a process's mappings, each opened once. Reading them faults nothing in. */
#pragma once

#include "base/intern.h"
#include "base/ranges.h"
#include "proc/proc.h"

struct backing {
    uint32_t number;
    int fd;         /* -1 if it cannot be opened. */
    uint32_t magic; /* Its first bytes. */
    range_set extents;
    bool has_extents;
};

/* Zeroed means empty. */
struct backings {
    struct intern numbers;
    VEC(struct backing *) all;
};

/* For a mapping that has a file. The result never moves. */
struct backing *backings_find(struct backings *backings, const struct proc *proc,
                              const struct mapping *mapping);
/* The pages of the file that hold data, as offsets. They are sought once, until forgotten. */
const range_set *backing_extents(struct backing *backing, uint64_t page_size);
void backings_forget_extents(struct backings *backings);
void backings_free(struct backings *backings);
