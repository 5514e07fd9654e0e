/* A hash table from a 64-bit key, usually a target address, to a record. Zeroed means empty. */
#pragma once

#include "base/arena.h"

struct addrmap {
    struct htab *table;
    struct arena records;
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
