/* A hash table from a 64-bit key, usually a target address, to a record. Zeroed means empty. */
#pragma once

#include "base/arena.h"

enum { ADDRMAP_RECENT_BITS = 10, ADDRMAP_RECENT = 1 << ADDRMAP_RECENT_BITS };

struct addrmap {
    struct htab *table;
    struct arena records;
    uint64_t **recent; /* NULL, or ADDRMAP_RECENT entries that were found lately. */
};

/* NULL if the key has no record. */
void *addrmap_find(const struct addrmap *map, uint64_t key);
/* A zeroed record for the key, in place of any earlier one. It never moves. */
void *addrmap_add(struct addrmap *map, uint64_t key, size_t size) __attribute__((returns_nonnull));
/* Leaves it empty. */
void addrmap_free(struct addrmap *map);

/* For hash tables, so that a target cannot choose keys that collide. It is odd and random, and is
 * set before `main` and never again. */
extern uint64_t hash_seed;

/* Private, for what follows. */
void *addrmap_find_and_remember(struct addrmap *map, uint64_t key);

static inline uint64_t **addrmap_recent_slot(const struct addrmap *map, uint64_t key)
{
    return &map->recent[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - ADDRMAP_RECENT_BITS)];
}

/* As `addrmap_find`, but several times as fast where a few keys are asked for again and again. It
 * changes the map, so it is for one thread at a time. */
static inline void *addrmap_find_often(struct addrmap *map, uint64_t key)
{
    uint64_t *entry = map->recent ? *addrmap_recent_slot(map, key) : NULL;
    return entry && *entry == key ? entry + 1 : addrmap_find_and_remember(map, key);
}
