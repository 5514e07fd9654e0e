/* The bounds-checked reader of a target's address space: a core, a live process or a recording.
 *
 * Small cores and packs keep at most the bytes that were read through it. So read what is needed
 * and no more, and never let a result depend on bytes that were not read. */
#pragma once

#include "base/common.h"

struct memory {
    /* Copies as many of the leading bytes as exist, and returns their number. */
    size_t (*read)(void *source, uint64_t address, void *out, size_t size);
    void *source;
    uint8_t word_size;
};

/* Each is false unless every byte was there. */
bool memory_read(const struct memory *memory, uint64_t address, void *out, size_t size);
/* An unsigned integer of 1 to 8 bytes; `*out` is 0 on failure. */
bool memory_uint(const struct memory *memory, uint64_t address, size_t width, uint64_t *out);
bool memory_word(const struct memory *memory, uint64_t address, uint64_t *out);

/* For callers to whom "unreadable" and zero mean the same. */
uint64_t memory_uint_or_zero(const struct memory *memory, uint64_t address, size_t width);
uint64_t memory_word_or_zero(const struct memory *memory, uint64_t address);

/* A terminated string; false if it is unreadable or does not fit. */
bool memory_string(const struct memory *memory, uint64_t address, char *out, size_t capacity);
