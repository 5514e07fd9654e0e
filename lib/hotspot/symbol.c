#include "hotspot/symbol.h"

#include "hotspot/java_text.h"
#include "target/vouch.h"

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
            return text_from_modified_utf8(&vm->report->arena, text, length);
    return arena_string(&vm->report->arena, text, length);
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
