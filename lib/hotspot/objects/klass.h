/* One class: whether an address holds a Klass, its names as the JVM prints them, and its mirror. */
#pragma once

#include "hotspot/objects/fields.h"

/* Stops a chain of Klass::_super that damage has closed to a ring. */
enum { MAX_SUPERCLASSES = 256 };

struct klass {
    uint64_t address;
    const char *name; /* As Class.getName gives it: "a.B$$Lambda/0x...", "[I". */
    int32_t
        layout; /* Klass::_layout_helper: an instance's size, or if negative an array's shape. */
    bool knows_module;
    const char *module;
    /* For each `enum java_field`: 0 until sought; -1 if it has no such field. Most classes are
     * never asked for any, and have NULL. */
    int32_t *offsets;
};

/* The bytes before an array's elements: Klass::layout_helper_header_size (klass.hpp). */
static inline uint32_t layout_header_size(int32_t layout)
{
    return (uint32_t)layout >> LAYOUT_HEADER_SHIFT & 0xff;
}

/* Klass::layout_helper_log2_element_size. */
static inline uint8_t layout_element_shift(int32_t layout)
{
    return (uint8_t)(layout & 15);
}

/* The others are value objects that lie flat in the array, or of a kind that we do not know. */
enum array_elements { ELEMENTS_PRIMITIVE, ELEMENTS_REFERENCES, ELEMENTS_OTHER };

/* By Klass::layout_helper_tag, of a layout that is negative. */
enum array_elements layout_elements(struct vm *vm, int32_t layout);

/* NULL unless there is a class with a readable name at the address. The heap keeps the record. */
struct klass *klass_at(struct java_heap *heap, uint64_t address);
/* The name in that record, or NULL. */
const char *klass_name(struct java_heap *heap, uint64_t klass);
/* "java.base@17.0.9", or NULL in an unnamed module. Cached. */
const char *klass_module(struct java_heap *heap, uint64_t klass);
/* Its java.lang.Class. */
uint64_t klass_mirror(struct java_heap *heap, uint64_t klass);
/* The reverse; 0 for a primitive type. */
uint64_t klass_of_mirror(struct java_heap *heap, uint64_t mirror);
