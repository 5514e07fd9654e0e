/* A set of lines, which are small blocks of a target's memory.
 *
 * Lines that lie a multiple of 16 GiB apart count as one. So the set may seem to have a line that
 * was never added, but it never lacks one that was. */
#pragma once

#include "base/common.h"

enum { LINE_SIZE = 128, LINE_NUMBERS = 1 << 27, LINES_PER_WORD = 64 };

/* Zeroed means empty. */
struct line_set {
    uint64_t *bits;
};

static inline uint32_t line_of(uint64_t address)
{
    return address / LINE_SIZE % LINE_NUMBERS;
}

/* Makes it empty, and ready for `line_set_add`. Only the parts that are used take memory. */
static inline void line_set_reset(struct line_set *set)
{
    free(set->bits);
    set->bits = xcalloc(LINE_NUMBERS / LINES_PER_WORD, sizeof *set->bits);
}

static inline void line_set_free(struct line_set *set)
{
    free(set->bits);
    set->bits = NULL;
}

/* Several threads may add at once. */
static inline void line_set_add(struct line_set *set, uint32_t line)
{
    __atomic_fetch_or(&set->bits[line / LINES_PER_WORD], UINT64_C(1) << line % LINES_PER_WORD,
                      __ATOMIC_RELAXED);
}

static inline bool line_set_has(const struct line_set *set, uint32_t line)
{
    return set->bits && set->bits[line / LINES_PER_WORD] >> line % LINES_PER_WORD & 1;
}
