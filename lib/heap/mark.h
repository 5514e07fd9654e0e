/* Finds the live objects from the roots, on several threads, and counts them by class. The heap is
 * never walked, so this knows nothing of spaces, regions or dead objects. */
#pragma once

#include "heap/graph.h"

/* The strongest way in which an object is held. Each tier is marked after those before it. */
enum tier {
    TIER_STRONG,
    TIER_STACK, /* Only through a guess at a stack's word, which may be stale. */
    TIER_SOFT,
    TIER_FINAL, /* It awaits finalization. */
    TIER_WEAK,
    TIER_PHANTOM,
    TIER_COUNT
};

struct tally {
    uint64_t count, bytes;
};

struct marking {
    struct tally *classes; /* For each shape, over all tiers. */
    struct tally tiers[TIER_COUNT];
    /* References that led to no object. In a sound heap only a stale guess leads to any. */
    uint64_t invalid[TIER_COUNT];

    /* The objects with which each tier began, none of which an earlier tier holds. */
    address_list entries[TIER_COUNT];
    /* A bit for each place of the graph: an object begins there; it was reached more than once. */
    uint64_t *live, *shared;
    size_t bitmap_words;
};

/* Cannot fail, and ends on any heap, however damaged. The result does not depend on `workers`, but
 * for the order of `entries`. */
void marking_run(const struct heap_graph *graph, unsigned workers, struct marking *out);
/* Frees what it holds. */
void marking_free(struct marking *marking);

static inline bool bitmap_has(const uint64_t *bitmap, uint64_t place)
{
    return bitmap[place / 64] >> place % 64 & 1;
}
