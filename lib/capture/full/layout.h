/* Where each page lies in the core. A place, once given, never moves.
 *
 *     | headers, notes | stacks | other data | slack | Java heap | overflow |
 *
 * What appears between the first inventory and the pause goes into the slack, or else at the end.
 */
#pragma once

#include "capture/full/inventory.h"
#include "capture/write/corefile.h"

struct slot {
    uint64_t key, size;
    uint64_t file_offset;
    uint64_t *digests; /* Of what the file holds, for each page; 0 for zeros. */
};

struct layout {
    uint64_t page_size;
    VEC(struct slot) slots; /* Sorted by key. */
    range_set covered;
    struct range slack;
    uint64_t end;
};

/* `head_room` is kept free at the start of the file. */
void layout_init(struct layout *layout, uint64_t page_size, uint64_t head_room);
void layout_free(struct layout *layout);

/* Gives a place to all that the inventory stores and that has none yet. */
void layout_cover(struct layout *layout, const struct inventory *inventory);
/* The key must have a place. */
const struct slot *layout_slot(const struct layout *layout, uint64_t key);

/* Appends segments that span all mappings. The `dropped` addresses get no bytes. */
void layout_segments(const struct layout *layout, const mapping_list *mappings,
                     const struct inventory *inventory, const range_set *dropped,
                     segment_list *out);
