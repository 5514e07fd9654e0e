/* Tells the words that give a process its structure from those that may be its data.
 *
 * A word passes if it is a small number or an address, or if the decoder has vouched for it (see
 * process/vouch.h). The rest is withheld: a small core has a filler in its place. The filler is not
 * zero, so that what was neither null, nor an address, nor a small number is still none of them. */
#pragma once

#include "base/byte_set.h"
#include "process/vouch.h"

struct sieve {
    struct voucher voucher; /* For `target->voucher`. It ignores bytes. */
    const struct target *target;
    struct addrmap values;
    range_set frozen_frames; /* Of virtual threads. Not normalized. */
};

/* The target must outlive it. */
void sieve_init(struct sieve *sieve, const struct target *target);
/* A zeroed one is allowed. */
void sieve_free(struct sieve *sieve);
/* Lets this value pass. */
void sieve_allow(struct sieve *sieve, uint64_t value);
/* Lets pass each thread's id, pc, sp and futex, which need not look like anything. */
void sieve_allow_threads(struct sieve *sieve);

/* Whether an integer of `width` bytes is a flag, a count, an error code or the like. */
bool is_small_number(uint64_t value, size_t width);

/* In what follows, `kept` is all that the core will hold. */
bool sieve_passes(const struct sieve *sieve, const struct byte_set *kept, uint64_t word);
/* Appends the parts of `range` that do not pass. */
void sieve_memory(const struct sieve *sieve, const struct byte_set *kept, struct range range,
                  range_set *withheld);
/* A bit for each word of the thread's general registers that does not pass. */
uint64_t sieve_registers(const struct sieve *sieve, const struct byte_set *kept,
                         const struct thread *thread);

/* A copy of the thread with the filler in those words. Its registers live in the arena. */
struct thread thread_withholding(const struct arch *arch, struct thread thread, uint64_t words,
                                 struct arena *arena);

/* A memory with the filler in some of its bytes. The sets are normalized. */
struct withholding {
    struct memory source;
    const range_set *withheld;
    const range_set *kept; /* Nothing else can be read; NULL if everything can. */
};

/* The argument must outlive the result. */
struct memory withholding_memory(struct withholding *withholding);
