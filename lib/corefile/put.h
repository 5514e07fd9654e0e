/* Appending the little-endian integers that ELF structures are made of. */
#pragma once

#include "base/vec.h"

static inline void put_uint(byte_buffer *out, uint64_t value, size_t width)
{
    byte_buffer_append(out, &value, width);
}
