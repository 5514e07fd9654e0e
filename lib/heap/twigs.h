/* Most of what a large collection holds needs no depth-first search. An element is a twig if it and
 * all below it are unshared, apart from objects that the search has met before. Each object of a
 * twig is dominated by its one referrer, and its other edges may as well leave from the array. So
 * twigs can be read in any order, many at a time, and on any thread. */
#pragma once

#include "heap/mark.h"

/* Only an object that was reached twice can be met again, so only those have their numbers kept:
 * by their rank among the bits of the marking's `shared`. */
struct shared_numbers {
    const uint64_t *bitmap;
    uint32_t *ranks;   /* For each word of it that has a bit, the bits before that. */
    uint32_t *numbers; /* 0 until the object is met. */
};

/* Compilers call a function for this, since the oldest x86-64 CPUs have no instruction. */
static inline uint32_t count_bits(uint64_t bits)
{
    bits -= bits >> 1 & UINT64_MAX / 3;
    bits = (bits & UINT64_MAX / 5) + (bits >> 2 & UINT64_MAX / 5);
    return (uint32_t)(((bits + (bits >> 4)) & UINT64_MAX / 17) * (UINT64_MAX / 255) >> 56);
}

/* NULL for an object that was reached only once. */
static inline uint32_t *shared_number(const struct shared_numbers *shared, uint64_t place)
{
    if (!bitmap_has(shared->bitmap, place))
        return NULL;
    const uint64_t before = shared->bitmap[place / 64] & ((UINT64_C(1) << place % 64) - 1);
    return &shared->numbers[shared->ranks[place / 64] + count_bits(before)];
}

enum { BUNDLE_ELEMENTS = 64 };

#define IN_ARRAY UINT16_MAX

/* What a few neighbouring elements of an array lead to. */
struct bundle {
    VEC(struct twig_object {
        uint64_t address; /* Of the copy that was read. */
        uint16_t parent;  /* An earlier one, or IN_ARRAY. */
        uint8_t element;
        uint8_t depth;
    }) objects;
    VEC(uint32_t) met;   /* The numbers of the shared objects that they refer to. */
    address_list others; /* The elements that are no twigs, or too large to tell. */
};

/* Replaces the bundle by that of the elements from `first` on. It changes nothing else. */
void bundle_read(const struct heap_graph *graph, const struct shared_numbers *shared,
                 const struct node *array, uint32_t first, struct bundle *bundle);
/* Frees what it holds. */
void bundle_free(struct bundle *bundle);
