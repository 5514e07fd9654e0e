/* The JVM's interned names, and Java's text encodings as UTF-8. Strings are in the report's arena;
 * NULL means unreadable. */
#pragma once

#include "hotspot/vm.h"

char *symbol_text(struct vm *vm, uint64_t symbol);
/* Reads no text unless the length matches, and allocates nothing. */
bool symbol_equals(struct vm *vm, uint64_t symbol, const char *ascii);
/* The Symbol in a slot of a constant pool, or 0. */
uint64_t symbol_in_pool(struct vm *vm, uint64_t pool, uint64_t index);

/* A NUL or a lone surrogate becomes U+FFFD. */
char *text_from_utf16(struct arena *arena, const uint16_t *units, size_t count);
