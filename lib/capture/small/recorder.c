#include "capture/small/recorder.h"

enum { BLOCK = 4096, WORD_BITS = 64 };

struct recorded_block {
    uint64_t address;
    uint64_t bits[BLOCK / WORD_BITS]; /* One for each byte. */
};

static struct recorded_block *block_at(struct recorder *recorder, uint64_t address)
{
    if (recorder->last && recorder->last->address == address)
        return recorder->last;
    recorder->last = addrmap_find(&recorder->by_address, address);
    if (!recorder->last) {
        recorder->last = addrmap_add(&recorder->by_address, address, sizeof *recorder->last);
        recorder->last->address = address;
        VEC_PUSH(&recorder->blocks, recorder->last);
    }
    return recorder->last;
}

void recorder_mark(struct recorder *recorder, uint64_t address, size_t size)
{
    while (size) {
        const size_t first = address % WORD_BITS, count = MIN(size, WORD_BITS - first);
        struct recorded_block *block = block_at(recorder, align_down(address, BLOCK));
        block->bits[address % BLOCK / WORD_BITS] |= UINT64_MAX >> (WORD_BITS - count) << first;
        address += count;
        size -= count;
    }
}

static size_t read_and_mark(void *source, uint64_t address, void *out, size_t size)
{
    struct recorder *recorder = source;
    const size_t got = recorder->source.read(recorder->source.source, address, out, size);
    recorder_mark(recorder, address, got);
    return got;
}

struct memory recorder_memory(struct recorder *recorder)
{
    return (struct memory){read_and_mark, recorder, recorder->source.word_size};
}

void recorder_keep(struct recorder *recorder, struct range range)
{
    uint8_t bytes[BLOCK];
    for (uint64_t at = range.start; at < range.end;) {
        const size_t size = MIN(range.end - at, BLOCK - at % BLOCK);
        read_and_mark(recorder, at, bytes, size);
        at += size;
    }
}

void recorder_keep_all(struct recorder *recorder, const range_set *ranges)
{
    VEC_EACH (range, ranges)
        recorder_keep(recorder, *range);
}

static void add_runs(range_set *out, uint64_t address, uint64_t bits)
{
    while (bits) {
        /* Adding its lowest bit carries through the lowest run, to the bit just above it. */
        const uint64_t carried = bits + (bits & -bits);
        const int end = carried ? __builtin_ctzll(carried) : WORD_BITS;
        ranges_add(out, address + (uint64_t)__builtin_ctzll(bits), address + (uint64_t)end);
        bits &= carried;
    }
}

static int compare_blocks(const void *left, const void *right)
{
    return compare_u64((*(struct recorded_block *const *)left)->address,
                       (*(struct recorded_block *const *)right)->address);
}

range_set recorder_finish(struct recorder *recorder)
{
    range_set ranges = {0};
    VEC_SORT(&recorder->blocks, compare_blocks);
    VEC_EACH (block, &recorder->blocks)
        for (size_t i = 0; i < ARRAY_SIZE((*block)->bits); i++)
            add_runs(&ranges, (*block)->address + i * WORD_BITS, (*block)->bits[i]);
    VEC_FREE(&recorder->blocks);
    addrmap_free(&recorder->by_address);
    recorder->last = NULL;
    return ranges;
}
