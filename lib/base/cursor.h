/* The bounds-checked reader of untrusted bytes that are already in our memory.
 *
 * A read past the end sets `failed` and gives zero or NULL, as does every read after it, so a
 * parser can read a whole record and check once. All supported CPUs are little-endian. */
#pragma once

#include "base/common.h"

struct span {
    const uint8_t *data;
    size_t size;
};

struct cursor {
    struct span span;
    size_t position;
    bool failed;
};

/* The part of `span` at `offset`; its data is NULL unless all of it lies inside. */
struct span span_slice(struct span span, uint64_t offset, uint64_t size);

/* It has failed already if `position` is past the end. */
static inline struct cursor cursor_at(struct span span, uint64_t position)
{
    const bool outside = position > span.size;
    return (struct cursor){span, outside ? span.size : (size_t)position, outside};
}

/* 0 once it has failed. */
static inline size_t cursor_remaining(const struct cursor *cursor)
{
    return cursor->failed ? 0 : cursor->span.size - cursor->position;
}

/* The next `size` bytes, in place. */
const uint8_t *cursor_take(struct cursor *cursor, uint64_t size);
/* An unsigned integer of 1 to 8 bytes. */
uint64_t cursor_uint(struct cursor *cursor, size_t width);
/* A terminated string, in place. */
const char *cursor_string(struct cursor *cursor);

/* The unsigned integer at `offset`, or 0 if it is not inside. */
uint64_t span_uint(struct span span, uint64_t offset, size_t width);

/* The low `width` bytes, 1 to 8, as a signed integer. */
static inline int64_t sign_extend(uint64_t value, size_t width)
{
    const size_t unused = 64 - 8 * width;
    return (int64_t)(value << unused) >> unused;
}

/* DWARF's ULEB128. An SLEB128 has the same length, so this also skips one. */
static inline uint64_t cursor_leb128(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !cursor->failed && cursor->position < cursor->span.size;
         shift += 7) {
        const uint64_t digit = cursor->span.data[cursor->position++];
        value |= (digit & 0x7f) << shift;
        if (digit < 0x80)
            return value;
    }
    cursor->failed = true;
    return 0;
}
