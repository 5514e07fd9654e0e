#include "base/cursor.h"

struct span span_slice(struct span span, uint64_t offset, uint64_t size)
{
    if (!span.data || offset > span.size || size > span.size - offset)
        return (struct span){NULL, 0};
    return (struct span){span.data + offset, (size_t)size};
}

const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
    const struct span taken = span_slice(cursor->span, cursor->position, size);
    if (cursor->failed || !taken.data) {
        cursor->failed = true;
        return NULL;
    }
    cursor->position += taken.size;
    return taken.data;
}

uint64_t cursor_uint(struct cursor *cursor, size_t width)
{
    return span_uint((struct span){cursor_take(cursor, width), width}, 0, width);
}

const char *cursor_string(struct cursor *cursor)
{
    const size_t remaining = cursor_remaining(cursor);
    const size_t length =
        remaining ? strnlen((const char *)cursor->span.data + cursor->position, remaining) : 0;
    return (const char *)cursor_take(cursor, length + 1);
}

uint64_t span_uint(struct span span, uint64_t offset, size_t width)
{
    uint64_t value = 0;
    const struct span bytes = span_slice(span, offset, width);
    if (bytes.data)
        copy_field(&value, bytes.data, MIN(width, sizeof value));
    return value;
}
