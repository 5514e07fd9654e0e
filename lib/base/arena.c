#include "base/arena.h"

#include <libiberty/objalloc.h>

static void *allocate(struct arena *arena, size_t size)
{
    if (!arena->chunks)
        arena->chunks = objalloc_create();
    void *block = arena->chunks ? _objalloc_alloc(arena->chunks, size) : NULL;
    if (!block)
        xmalloc_failed(size);
    return block;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    return memset(allocate(arena, size), 0, size);
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    return size ? memcpy(allocate(arena, size), bytes, size) : NULL;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return text ? arena_string(arena, text, strlen(text)) : NULL;
}

char *arena_string(struct arena *arena, const void *bytes, size_t length)
{
    char *copy = allocate(arena, length + 1);
    if (length)
        memcpy(copy, bytes, length);
    copy[length] = '\0';
    return copy;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    return arena_strdup(arena, text);
}

void arena_adopt(struct arena *arena, struct arena *other)
{
    while (arena->adopted)
        arena = arena->adopted;
    arena->adopted = arena_copy(arena, other, sizeof *other);
    *other = (struct arena){0};
}

void arena_free(struct arena *arena)
{
    if (arena->adopted)
        arena_free(arena->adopted);
    if (arena->chunks)
        objalloc_free(arena->chunks);
    *arena = (struct arena){0};
}
