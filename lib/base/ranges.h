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
/* In bytes. What overlaps counts twice. */
uint64_t ranges_total(const range_set *set);

/* Arithmetic on normalized sets of ranges. Each function appends to `out`, in order. */

/* The parts of `window` that the set holds, and those that it does not. */
void ranges_within(const range_set *set, struct range window, range_set *out);
void ranges_without(const range_set *set, struct range window, range_set *out);

/* What both hold. It takes time by the size of the first, and of the part of the second beside it.
 */
void ranges_intersect(const range_set *first, const range_set *second, range_set *out);
/* What `from` holds and `taken` does not. */
void ranges_subtract(const range_set *from, const range_set *taken, range_set *out);
/* Normalizes `out` too. */
void ranges_unite(const range_set *set, range_set *out);

/* Whether the set holds all of `window`. */
bool ranges_cover(const range_set *set, struct range window);
