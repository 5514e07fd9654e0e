/* Finds the live objects from the roots, on several threads, and counts them by class. The heap is
 * never walked, so this knows nothing of spaces, regions or dead objects. */
#pragma once

#include "heap/graph.h"
#include "io/progress.h"

/* How a long step is to be run. */
struct heap_work {
    unsigned workers;
    const struct progress *progress; /* May be NULL. Only the caller's thread calls it. */
    uint64_t expected_bytes;         /* What the bar of the marking counts up to. */
};

/* An object that a young pause has copied, and that was reached through its old copy. */
struct old_copy {
    uint64_t identity, address;
};

typedef VEC(struct old_copy) old_copy_list;

struct marking {
    struct tally *classes; /* For each shape, over all tiers. */
    struct tally *unsure;  /* The part of that which is in the unsure tiers. */
    struct tally tiers[TIER_COUNT];
    uint64_t repeats; /* References that led to an object that was marked already. */
    /* References that led to no object. In a sound heap only a stale guess leads to any. */
    uint64_t invalid[TIER_COUNT];

    /* The objects with which each tier began, none of which an earlier tier holds. */
    address_list entries[TIER_COUNT];
    /* A bit for each place of the graph: an object begins there; it was reached more than once. */
    uint64_t *live, *shared;
    size_t bitmap_words;
    old_copy_list old_copies; /* Sorted. */
};

/* Cannot fail, and ends on any heap, however damaged. The result does not depend on the workers,
 * but for the order of `entries`. */
void marking_run(const struct heap_graph *graph, const struct heap_work *work, struct marking *out);
/* Frees what it holds. */
void marking_free(struct marking *marking);

/* No more places than this have been marked. */
uint64_t marking_place_count(const struct marking *marking);

/* The address at which a live object was read. Its new copy may not have been filled yet. */
uint64_t marking_copy_read(const struct marking *marking, uint64_t identity);

static inline bool bitmap_has(const uint64_t *bitmap, uint64_t place)
{
    return bitmap[place / 64] >> place % 64 & 1;
}
