/* The JVM's interned names. */
#pragma once

#include "hotspot/vm.h"

/* As UTF-8 in the report's arena, or NULL if it is unreadable. */
char *symbol_text(struct vm *vm, uint64_t symbol);
/* Reads no text unless the length matches, and allocates nothing. */
bool symbol_equals(struct vm *vm, uint64_t symbol, const char *ascii);
/* The Symbol in a slot of a constant pool, or 0. */
uint64_t symbol_in_pool(struct vm *vm, uint64_t pool, uint64_t index);
