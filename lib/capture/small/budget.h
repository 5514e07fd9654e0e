/* Keeps a snapshot within the memory that is left, which it may share with its target.
 *
 * What a survey allocates depends on the target in many ways: threads, frames, classes, locks. So
 * none of them is predicted. The survey reads through a meter, which looks at how much this process
 * has really grown, adds what the later steps will take, and fails every read past the limit. */
#pragma once

#include "base/error.h"
#include "process/target.h"

struct budget {
    const struct target *target;
    uint64_t headroom, resident; /* When it was opened. */
    uint64_t cached;             /* The size of the cache of pages at the last look. */
    uint64_t cost_of_reads;      /* What the core would take if no two reads were alike. */
    uint64_t for_core,
        promised;    /* To later steps: for the bytes that were read, and for the rest. */
    uint64_t needed; /* The most that was seen, with all later steps. */
    struct memory source;
    unsigned reads;
    bool for_pack, committed;
    bool spent; /* Some reads were failed. */
};

/* `target` is a running process. Fails, with the remedy, if even its threads and modules are too
 * many. There is nothing to close. */
bool budget_open(struct budget *budget, const struct target *target, bool for_pack,
                 struct error *error);

/* `source`, for as long as the budget lasts. Valid until the next call. */
struct memory budget_meter(struct budget *budget, struct memory source);

/* After the rehearsal: promises `more` bytes to a later step, and fails if all would not fit. */
bool budget_check(struct budget *budget, uint64_t more, struct error *error);

/* After a check that passed, just before the pause. Returns by how much the cache of pages may
 * still grow. */
uint64_t budget_commit(struct budget *budget);
