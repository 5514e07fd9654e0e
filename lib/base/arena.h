/* Many small allocations that are freed together. A zeroed arena is an empty one. */
#pragma once

#include "base/common.h"

struct arena {
    struct objalloc *chunks;
    struct arena *adopted;
};

/* Zeroed. */
void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));
/* NULL for no bytes. */
void *arena_copy(struct arena *arena, const void *bytes, size_t size);
/* NULL stays NULL. */
char *arena_strdup(struct arena *arena, const char *text);
/* Exactly `length` bytes, and a terminator. */
char *arena_string(struct arena *arena, const void *bytes, size_t length);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);
/* Makes the blocks of `other` live as long as `arena`, and leaves `other` empty. */
void arena_adopt(struct arena *arena, struct arena *other);
/* Leaves it empty. */
void arena_free(struct arena *arena);
