/* A set of addresses that may be tens of millions of short runs.
 *
 * It has a bit for each byte of the blocks that it touches. In a large set, the blocks that were
 * not added to lately are compressed. */
#pragma once

#include "base/addrmap.h"
#include "base/ranges.h"

enum { BYTE_BLOCK = 4096 };

/* Zeroed means empty. All members are private. */
struct byte_set {
    struct addrmap by_address;
    VEC(struct byte_block *) blocks;
    VEC(struct byte_block *) open; /* Those that are not compressed, as a ring. */
    size_t oldest;                 /* In that ring. */
};

void byte_set_free(struct byte_set *set);
void byte_set_add(struct byte_set *set, uint64_t address, size_t size);

/* Appends the parts of `window` that the set holds. It takes time by the window's size. */
void byte_set_within(const struct byte_set *set, struct range window, range_set *out);

/* Must come between the last addition and `byte_set_next`. */
void byte_set_sort(struct byte_set *set);
/* Replaces `batch` with the next few thousand runs, in order. `*position` is 0 at first. A run may
 * go on in the next batch, from a multiple of BYTE_BLOCK. False at the end. */
bool byte_set_next(const struct byte_set *set, size_t *position, range_set *batch);
/* All runs, normalized. */
range_set byte_set_ranges(struct byte_set *set);
