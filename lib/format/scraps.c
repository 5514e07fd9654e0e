#include "format/scraps.h"

enum { DIGIT_BITS = 7, MORE_DIGITS = 1 << DIGIT_BITS };

static void put_number(byte_buffer *out, uint64_t value)
{
    for (; value >= MORE_DIGITS; value >>= DIGIT_BITS)
        VEC_PUSH(out, (uint8_t)(value | MORE_DIGITS));
    VEC_PUSH(out, (uint8_t)value);
}

void scraps_encode(const range_set *ranges, const struct memory *memory, byte_buffer *out)
{
    AUTO_VEC byte_buffer bytes = {0};
    uint64_t end = 0;
    VEC_EACH (range, ranges) {
        VEC_RESERVE(&bytes, range->end - range->start);
        const size_t size =
            memory->read(memory->source, range->start, bytes.items, range->end - range->start);
        if (!size)
            continue;
        put_number(out, range->start - end);
        put_number(out, size);
        byte_buffer_append(out, bytes.items, size);
        end = range->start + size;
    }
}

bool scraps_next(struct cursor *cursor, struct scrap *scrap)
{
    if (!cursor_remaining(cursor))
        return false;
    const uint64_t end = scrap->address + scrap->bytes.size;
    const uint64_t gap = cursor_leb128(cursor), size = cursor_leb128(cursor);
    cursor->failed |= !size || gap > UINT64_MAX - end || size > UINT64_MAX - end - gap;
    *scrap = (struct scrap){end + gap, {cursor_take(cursor, size), size}};
    return !cursor->failed;
}
