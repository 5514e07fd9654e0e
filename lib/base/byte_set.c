#include "base/byte_set.h"

#include <lz4.h>

enum { WORD_BITS = 64, MAX_OPEN_BLOCKS = 8192, BLOCKS_PER_BATCH = 256 };

struct block_bits {
    uint64_t words[BYTE_BLOCK / WORD_BITS];
};

struct byte_block {
    uint64_t address;
    void *bits;           /* A `struct block_bits`, compressed or not. */
    uint16_t packed_size; /* 0 if not. */
};

void byte_set_free(struct byte_set *set)
{
    VEC_EACH (block, &set->blocks)
        free((*block)->bits);
    VEC_FREE(&set->blocks);
    VEC_FREE(&set->open);
    addrmap_free(&set->by_address);
    *set = (struct byte_set){0};
}

/* In place, or else in `room`. */
static const struct block_bits *bits_of(const struct byte_block *block, struct block_bits *room)
{
    if (!block->packed_size)
        return block->bits;
    LZ4_decompress_safe(block->bits, (char *)room, block->packed_size, sizeof *room);
    return room;
}

/* Returns the buffer that it no longer needs. */
static struct block_bits *close_block(struct byte_block *block)
{
    struct block_bits *bits = block->bits;
    char packed[LZ4_COMPRESSBOUND(sizeof *bits)];
    block->packed_size =
        (uint16_t)LZ4_compress_default((const char *)bits, packed, sizeof *bits, sizeof packed);
    block->bits = xmemdup(packed, block->packed_size, block->packed_size);
    return bits;
}

static void open_block(struct byte_set *set, struct byte_block *block)
{
    struct block_bits *bits;
    if (set->open.count < MAX_OPEN_BLOCKS) {
        bits = xmalloc(sizeof *bits);
        VEC_PUSH(&set->open, block);
    } else {
        struct byte_block **place = &set->open.items[set->oldest++ % MAX_OPEN_BLOCKS];
        bits = close_block(*place);
        *place = block;
    }
    if (block->bits)
        bits_of(block, bits);
    else
        *bits = (struct block_bits){0};
    free(block->bits);
    block->bits = bits;
    block->packed_size = 0;
}

static struct block_bits *bits_to_change(struct byte_set *set, uint64_t address)
{
    struct byte_block *block = addrmap_find_often(&set->by_address, address);
    if (!block) {
        block = addrmap_add(&set->by_address, address, sizeof *block);
        block->address = address;
        VEC_PUSH(&set->blocks, block);
    }
    if (!block->bits || block->packed_size)
        open_block(set, block);
    return block->bits;
}

void byte_set_add(struct byte_set *set, uint64_t address, size_t size)
{
    while (size) {
        const size_t first = address % WORD_BITS, count = MIN(size, WORD_BITS - first);
        struct block_bits *bits = bits_to_change(set, align_down(address, BYTE_BLOCK));
        bits->words[address % BYTE_BLOCK / WORD_BITS] |= UINT64_MAX >> (WORD_BITS - count) << first;
        address += count;
        size -= count;
    }
}

static void add_runs(const struct byte_block *block, struct range window, range_set *out)
{
    struct block_bits room;
    const struct block_bits *bits = bits_of(block, &room);
    const size_t first = MAX(window.start, block->address) - block->address,
                 end = MIN(window.end - block->address, BYTE_BLOCK);
    for (size_t at = align_down(first, WORD_BITS); at < end; at += WORD_BITS) {
        for (uint64_t rest = bits->words[at / WORD_BITS]; rest;) {
            /* Adding its lowest bit carries through the lowest run, to the bit just above it. */
            const uint64_t carried = rest + (rest & -rest);
            const size_t low = at + (size_t)__builtin_ctzll(rest),
                         high = at + (carried ? (size_t)__builtin_ctzll(carried) : WORD_BITS);
            ranges_add(out, block->address + MAX(low, first), block->address + MIN(high, end));
            rest &= carried;
        }
    }
}

void byte_set_within(const struct byte_set *set, struct range window, range_set *out)
{
    for (uint64_t number = window.start / BYTE_BLOCK;
         window.start < window.end && number <= (window.end - 1) / BYTE_BLOCK; number++) {
        const struct byte_block *block = addrmap_find(&set->by_address, number * BYTE_BLOCK);
        if (block)
            add_runs(block, window, out);
    }
}

static int compare_blocks(const void *left, const void *right)
{
    return compare_u64((*(struct byte_block *const *)left)->address,
                       (*(struct byte_block *const *)right)->address);
}

void byte_set_sort(struct byte_set *set)
{
    VEC_SORT(&set->blocks, compare_blocks);
}

static void add_blocks(const struct byte_set *set, size_t first, size_t end, range_set *out)
{
    for (size_t i = first; i < end; i++)
        add_runs(set->blocks.items[i], (struct range){0, UINT64_MAX}, out);
}

bool byte_set_next(const struct byte_set *set, size_t *position, range_set *batch)
{
    const size_t first = *position;
    *position = MIN(first + BLOCKS_PER_BATCH, set->blocks.count);
    batch->count = 0;
    add_blocks(set, first, *position, batch);
    return first < *position;
}

range_set byte_set_ranges(struct byte_set *set)
{
    range_set ranges = {0};
    byte_set_sort(set);
    add_blocks(set, 0, set->blocks.count, &ranges);
    return ranges;
}
