#include "capture/full/layout.h"

#include "base/ranges.h"

#define SLACK_SIZE (8 * MIB)

void layout_init(struct layout *layout, uint64_t page_size, uint64_t head_room)
{
    *layout = (struct layout){.page_size = page_size, .end = align_up(head_room, page_size)};
}

void layout_free(struct layout *layout)
{
    VEC_EACH (slot, &layout->slots)
        free(slot->digests);
    VEC_FREE(&layout->slots);
    VEC_FREE(&layout->covered);
}

static uint64_t take_place(struct layout *layout, uint64_t size, enum rank rank)
{
    if (rank == RANK_HEAP && !layout->slack.end) {
        layout->slack = (struct range){layout->end, layout->end + SLACK_SIZE};
        layout->end = layout->slack.end;
    }
    const bool in_slack = rank != RANK_HEAP && size <= layout->slack.end - layout->slack.start;
    uint64_t *next = in_slack ? &layout->slack.start : &layout->end;
    *next += size;
    return *next - size;
}

static void cover_rank(struct layout *layout, const struct inventory *inventory, enum rank rank)
{
    AUTO_VEC range_set fresh = {0};
    VEC_EACH (part, &inventory->stored)
        if (part->rank == rank)
            ranges_without(&layout->covered, (struct range){part->key, part->key + part->size},
                           &fresh);
    ranges_normalize(&fresh);
    VEC_EACH (keys, &fresh) {
        const uint64_t size = keys->end - keys->start;
        VEC_PUSH(&layout->slots,
                 (struct slot){keys->start, size, take_place(layout, size, rank),
                               xcalloc(size / layout->page_size, sizeof(uint64_t))});
    }
    if (fresh.count)
        ranges_unite(&fresh, &layout->covered);
}

void layout_cover(struct layout *layout, const struct inventory *inventory)
{
    for (enum rank rank = 0; rank < RANK_COUNT; rank++)
        cover_rank(layout, inventory, rank);
    VEC_SORT_BY(&layout->slots, key);
}

const struct slot *layout_slot(const struct layout *layout, uint64_t key)
{
    return &layout->slots.items[VEC_COUNT_UP_TO(&layout->slots, key, key) - 1];
}

/* Makes the mapping's segments reach `address`, with no more bytes in the file. */
static void span_to(segment_list *out, const struct mapping *mapping, uint64_t address)
{
    const struct core_segment last = out->count ? *VEC_LAST(out) : (struct core_segment){0};
    /* libdwfl takes a neighbour with a lower offset for a continuation, even one with no bytes. */
    const uint64_t offset = last.file_offset + last.file_size;
    if (out->count && last.address >= mapping->start)
        VEC_LAST(out)->size = address - last.address;
    else if (address > mapping->start)
        VEC_PUSH(out, (struct core_segment){mapping->start, address - mapping->start, offset, 0});
}

static void add_bytes(const struct layout *layout, const struct mapping *mapping,
                      const struct stored *part, struct range range, segment_list *out)
{
    span_to(out, mapping, range.start);
    while (range.start < range.end) {
        const uint64_t key = part->key + (range.start - part->address);
        const struct slot *slot = layout_slot(layout, key);
        const uint64_t size = MIN(range.end - range.start, slot->key + slot->size - key);
        VEC_PUSH(out, (struct core_segment){range.start, size,
                                            slot->file_offset + (key - slot->key), size});
        range.start += size;
    }
}

void layout_segments(const struct layout *layout, const mapping_list *mappings,
                     const struct inventory *inventory, const range_set *dropped, segment_list *out)
{
    AUTO_VEC range_set kept = {0};
    size_t next = 0;
    VEC_EACH (mapping, mappings) {
        for (;
             next < inventory->stored.count && inventory->stored.items[next].address < mapping->end;
             next++) {
            const struct stored *part = &inventory->stored.items[next];
            kept.count = 0;
            ranges_without(dropped, (struct range){part->address, part->address + part->size},
                           &kept);
            VEC_EACH (range, &kept)
                add_bytes(layout, mapping, part, *range, out);
        }
        span_to(out, mapping, mapping->end);
    }
}
