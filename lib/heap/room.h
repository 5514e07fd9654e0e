/* Room for arrays that grow with the heap: memory while it lasts, and then temporary files, which
 * the kernel can page out. No contents of objects are in them. */
#pragma once

#include "base/vec.h"

/* Start with no `arrays`. */
struct room {
    uint64_t memory_left;
    bool must_not_page; /* Then files count as memory too. */
    VEC(struct room_array {
        void *items;
        size_t size;
        bool is_on_disk;
    }) arrays;
};

/* A zeroed array. NULL if there is no room for it in either place. */
void *room_take(struct room *room, uint64_t count, size_t item_size);
/* Likewise, but one of over `most_in_memory` bytes is in memory only if no disk takes it. */
void *room_take_sparingly(struct room *room, uint64_t count, size_t item_size,
                          uint64_t most_in_memory);
/* If the array is in memory, has the kernel provide its pages now. Meanwhile another thread may
 * fill it, and then need not wait for them. */
void room_prepare(const struct room *room, const void *items);
/* NULL is allowed. */
void room_give_back(struct room *room, void *items);
/* Gives back all that is left. */
void room_free(struct room *room);
