#include "base/addrmap.h"

#include <libiberty/hashtab.h>
#include <sys/random.h>

/* An entry is the key, followed by the caller's record. */

static hashval_t hash_key(const void *entry)
{
    return (hashval_t)((*(const uint64_t *)entry * hash_seed) >> 32);
}

static int keys_equal(const void *left, const void *right)
{
    return *(const uint64_t *)left == *(const uint64_t *)right;
}

void *addrmap_find(const struct addrmap *map, uint64_t key)
{
    uint64_t *entry = map->table ? htab_find_with_hash(map->table, &key, hash_key(&key)) : NULL;
    return entry ? entry + 1 : NULL;
}

void *addrmap_find_and_remember(struct addrmap *map, uint64_t key)
{
    uint64_t *record = addrmap_find(map, key);
    if (record && !map->recent)
        map->recent = arena_alloc(&map->records, ADDRMAP_RECENT * sizeof *map->recent);
    if (record)
        *addrmap_recent_slot(map, key) = record - 1;
    return record;
}

void *addrmap_add(struct addrmap *map, uint64_t key, size_t size)
{
    if (!map->table)
        map->table = htab_create(256, hash_key, keys_equal, NULL);
    uint64_t *entry = arena_alloc(&map->records, sizeof key + size);
    *entry = key;
    *htab_find_slot(map->table, entry, INSERT) = entry;
    if (map->recent)
        *addrmap_recent_slot(map, key) = entry;
    return entry + 1;
}

void addrmap_free(struct addrmap *map)
{
    if (map->table)
        htab_delete(map->table);
    map->table = NULL;
    map->recent = NULL;
    arena_free(&map->records);
}

uint64_t hash_seed = UINT64_C(0x9e3779b97f4a7c15);

__attribute__((constructor)) static void choose_seed(void)
{
    if (getrandom(&hash_seed, sizeof hash_seed, GRND_NONBLOCK) > 0)
        hash_seed |= 1;
}
