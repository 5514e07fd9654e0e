#include "hotspot/java_text.h"

#include "base/cursor.h"

enum { REPLACEMENT = 0xfffd };

static char *put_utf8(char *out, uint32_t point)
{
    static const uint8_t LEAD[] = {0x00, 0xc0, 0xe0, 0xf0};
    const unsigned trailing = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    *out++ = (char)(LEAD[trailing] | point >> (6 * trailing));
    for (unsigned i = trailing; i-- > 0;)
        *out++ = (char)(0x80 | (point >> (6 * i) & 0x3f));
    return out;
}

/* Not iconv: a static binary cannot load its converters, and none reads modified UTF-8. */
char *text_from_utf16(struct arena *arena, const uint16_t *units, size_t count)
{
    char *text = arena_alloc(arena, 3 * count + 1);
    char *out = text;
    for (size_t i = 0; i < count; i++) {
        uint32_t point = units[i];
        if (point >> 10 == 0x36 && i + 1 < count && units[i + 1] >> 10 == 0x37)
            point = 0x10000 + ((point & 0x3ff) << 10) + (units[++i] & 0x3ffU);
        out = put_utf8(out, point == 0 || point >> 11 == 0x1b ? REPLACEMENT : point);
    }
    return text;
}

/* It encodes each UTF-16 unit by itself. */
char *text_from_modified_utf8(struct arena *arena, const char *bytes, size_t length)
{
    AUTO_FREE uint16_t *units = xcalloc(length + 1, sizeof *units);
    struct cursor cursor = cursor_at((struct span){(const uint8_t *)bytes, length}, 0);
    size_t count = 0;
    while (cursor_remaining(&cursor)) {
        uint64_t unit = cursor_uint(&cursor, 1);
        const unsigned trailing = unit >> 5 == 0x6 ? 1 : unit >> 4 == 0xe ? 2 : 0;
        if (!unit || (!trailing && unit >= 0x80))
            return NULL;
        unit &= trailing ? 0x3fU >> trailing : 0x7fU;
        for (unsigned i = 0; i < trailing; i++) {
            const uint64_t next = cursor_uint(&cursor, 1);
            if (next >> 6 != 0x2)
                return NULL;
            unit = unit << 6 | (next & 0x3f);
        }
        units[count++] = (uint16_t)unit;
    }
    return text_from_utf16(arena, units, count);
}
