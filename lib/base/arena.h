/* Many small allocations that are freed together. A zeroed arena is an empty one. */
#pragma once

#include "base/common.h"

struct arena {
    struct objalloc *chunks;
};

/* Zeroed. */
void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));
void *arena_copy(struct arena *arena, const void *bytes, size_t size);
/* NULL stays NULL. */
char *arena_strdup(struct arena *arena, const char *text);
/* Exactly `length` bytes, and a terminator. */
char *arena_string(struct arena *arena, const void *bytes, size_t length);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);
void arena_free(struct arena *arena);
