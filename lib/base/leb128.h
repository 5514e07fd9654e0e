/* DWARF's variable-length integers. */
#pragma once

#include "base/cursor.h"

/* An unsigned one. A signed one has the same length, so this also skips it. */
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
