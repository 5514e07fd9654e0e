#include "base/intern.h"

#include "base/addrmap.h"

#include <libiberty/hashtab.h>
#include <xxhash.h>

struct entry {
    const void *key;
    size_t size;
    hashval_t hash;
    uint32_t number;
};

static hashval_t entry_hash(const void *entry)
{
    return ((const struct entry *)entry)->hash;
}

static int entries_equal(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->hash == b->hash && a->size == b->size &&
           (!a->size || memcmp(a->key, b->key, a->size) == 0);
}

uint32_t intern_add(struct intern *set, const void *key, size_t size)
{
    if (!set->table)
        set->table = htab_create(1024, entry_hash, entries_equal, NULL);
    struct entry wanted = {key, size, (hashval_t)XXH3_64bits_withSeed(key, size, hash_seed),
                           set->count};
    void **slot = htab_find_slot_with_hash(set->table, &wanted, wanted.hash, INSERT);
    if (!*slot) {
        wanted.key = arena_copy(&set->keys, key, size);
        *slot = arena_copy(&set->keys, &wanted, sizeof wanted);
        set->count++;
    }
    return ((const struct entry *)*slot)->number;
}

void intern_free(struct intern *set)
{
    if (set->table)
        htab_delete(set->table);
    arena_free(&set->keys);
    *set = (struct intern){0};
}
