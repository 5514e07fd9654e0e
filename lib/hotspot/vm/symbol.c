#include "hotspot/vm/symbol.h"

#include "base/cursor.h"
#include "process/vouch.h"

#include <unistr.h>

enum { REPLACEMENT = 0xfffd, MAX_UTF8_LENGTH = 4 };

char *text_from_utf16(struct arena *arena, const uint16_t *units, size_t count)
{
    uint8_t *text = arena_alloc(arena, 3 * count + 1);
    for (size_t i = 0, length = 0; i < count;) {
        ucs4_t point;
        i += (size_t)u16_mbtouc(&point, units + i, count - i);
        length += (size_t)u8_uctomb(text + length, point ? point : REPLACEMENT, MAX_UTF8_LENGTH);
    }
    return (char *)text;
}

/* It encodes each UTF-16 unit by itself, which libunistring refuses. NULL if it is malformed. */
static char *text_from_modified_utf8(struct arena *arena, const char *bytes, size_t length)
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

static size_t symbol_length(struct vm *vm, uint64_t symbol)
{
    if (vm_has(vm, SYMBOL_LENGTH_AND_COUNT))
        return (uint16_t)(vm_get(vm, SYMBOL_LENGTH_AND_COUNT, symbol) >> 16);
    return (uint16_t)vm_get(vm, SYMBOL_LENGTH, symbol);
}

static bool read_body(struct vm *vm, uint64_t symbol, char *out, size_t length)
{
    const uint64_t body = vm_at(vm, SYMBOL_BODY, symbol);
    if (!memory_read(vm->memory, body, out, length))
        return false;
    vouch_for_bytes(vm->target, body, length);
    return true;
}

/* Replaces the last character, which may be a part of one. Returns the new length. */
static size_t end_with_ellipsis(char *text, size_t length)
{
    do
        length--;
    while (length && (text[length] & 0xc0) == 0x80);
    return (size_t)(stpcpy(text + length, "…") - text);
}

char *symbol_text(struct vm *vm, uint64_t symbol)
{
    char text[MAX_JAVA_TEXT + sizeof "…"];
    const size_t whole = symbol_length(vm, symbol);
    size_t length = MIN(whole, MAX_JAVA_TEXT);
    if (!length || !read_body(vm, symbol, text, length))
        return NULL;
    if (length < whole)
        length = end_with_ellipsis(text, length);
    vm_spend(vm, 3 * length);
    for (size_t i = 0; i < length; i++)
        if ((int8_t)text[i] <= 0)
            return text_from_modified_utf8(vm->names, text, length);
    return arena_string(vm->names, text, length);
}

bool symbol_equals(struct vm *vm, uint64_t symbol, const char *ascii)
{
    char text[256];
    const size_t length = strlen(ascii);
    return length <= sizeof text && symbol_length(vm, symbol) == length &&
           read_body(vm, symbol, text, length) && memcmp(text, ascii, length) == 0;
}

uint64_t symbol_in_pool(struct vm *vm, uint64_t pool, uint64_t index)
{
    if (!pool || !index)
        return 0;
    /* Older JDKs tag the slot in its low bit. */
    const uint64_t slot = pool + vm_value(vm, POOL_SIZE) + index * vm->word;
    return memory_word_or_zero(vm->memory, slot) & ~UINT64_C(1);
}
