/* Arithmetic on normalized sets of ranges. Each function appends to `out`, in order. */
#pragma once

#include "base/ranges.h"

/* The parts of `window` that the set holds, and those that it does not. */
void ranges_within(const range_set *set, struct range window, range_set *out);
void ranges_without(const range_set *set, struct range window, range_set *out);

void ranges_subtract(const range_set *from, const range_set *taken, range_set *out);
/* Normalizes `out` too. */
void ranges_unite(const range_set *set, range_set *out);

/* Whether the set holds all of `window`. */
bool ranges_cover(const range_set *set, struct range window);
