/* The JVM's Symbols, and Java's text as UTF-8. A NUL or a lone surrogate becomes U+FFFD. */
#pragma once

#include "hotspot/vm/vm.h"

/* Longer text is cut, and ends with an ellipsis: a report repeats names for each frame. */
enum { MAX_JAVA_TEXT = 4096 };

/* A terminated string in the arena. */
char *text_from_utf16(struct arena *arena, const uint16_t *units, size_t count);

/* As UTF-8 in `vm->names`, or NULL if it is unreadable. */
char *symbol_text(struct vm *vm, uint64_t symbol);
/* Reads no text unless the length matches, and allocates nothing. */
bool symbol_equals(struct vm *vm, uint64_t symbol, const char *ascii);
/* The Symbol in a slot of a constant pool, or 0. */
uint64_t symbol_in_pool(struct vm *vm, uint64_t pool, uint64_t index);
