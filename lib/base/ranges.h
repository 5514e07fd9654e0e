/* Sets of half-open address ranges. */
#pragma once

#include "base/vec.h"

struct range {
    uint64_t start, end;
};

typedef VEC(struct range) range_set;

static inline bool range_contains(struct range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

/* Extends the last range where it can. Out of order, the set needs `ranges_normalize`. */
void ranges_add(range_set *set, uint64_t start, uint64_t end);
/* Sorts, and merges ranges that touch. */
void ranges_normalize(range_set *set);
/* The range of a normalized set that holds `address`, or NULL. */
const struct range *ranges_find(const range_set *set, uint64_t address);
uint64_t ranges_total(const range_set *set);
