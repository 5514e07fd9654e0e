/* Numbers distinct byte strings 0, 1, 2... in the order they are first seen. Zeroed means empty. */
#pragma once

#include "base/arena.h"

struct intern {
    struct htab *table;
    struct arena keys;
    uint32_t count;
};

/* A new key is copied, and gets the number that `count` had before the call. */
uint32_t intern_add(struct intern *set, const void *key, size_t size);
/* Leaves it empty. */
void intern_free(struct intern *set);
