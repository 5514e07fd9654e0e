#include "io/input.h"

#include "base/arena.h"
#include "base/workers.h"
#include "io/spool.h"

#include <sched.h>
#include <zstd.h>

#define FOOTER_MAGIC UINT32_C(0x8f92eab1)
#define MAX_FRAME_SIZE (4 * MIB)

enum { BLOCK_SIZE = 4096, SLOT_BITS = 10, UNCACHED_READ = 4 * BLOCK_SIZE };
/* From zstd's contrib/seekable_format, whose code distributions do not package. */
enum { TABLE_HEADER_SIZE = 8, FOOTER_SIZE = 9, HAS_CHECKSUMS = 0x80, MAX_FRAMES = 1 << 22 };

/* A file system takes one writer of a file at a time, which is nearly half of the work. */
enum { MAX_UNPACKERS = 3 };

struct frame {
    uint64_t start, stored_at;
    uint32_t size, stored_size;
    enum { PACKED, UNPACKED, DAMAGED } state;
};

struct block {
    uint64_t offset;
    size_t size; /* 0 if it is unused. */
    uint8_t *bytes;
};

/* What one thread needs in order to unpack frames. */
struct unpacker {
    ZSTD_DCtx *context;
    byte_buffer stored, plain;
    struct spool spool; /* Has the frames that were unpacked, at their offsets. */
};

struct input {
    int fd;
    uint64_t size;
    struct block blocks[1 << SLOT_BITS];
    struct arena block_bytes;
    bool is_sequential;

    VEC(struct frame) frames; /* Empty unless the seek table is used. */
    struct unpacker unpacker;
    clock_t spent; /* On unpacking. */
};

struct input *input_open(int fd)
{
    struct input *input = xcalloc(1, sizeof *input);
    input->fd = fd;
    input->size = file_size(fd);
    input->unpacker.spool.fd = -1;
    return input;
}

static void unpacker_free(struct unpacker *unpacker)
{
    ZSTD_freeDCtx(unpacker->context);
    VEC_FREE(&unpacker->stored);
    VEC_FREE(&unpacker->plain);
}

void input_close(struct input *input)
{
    if (!input)
        return;
    arena_free(&input->block_bytes);
    VEC_FREE(&input->frames);
    unpacker_free(&input->unpacker);
    close_pointee(&input->unpacker.spool.fd);
    close_pointee(&input->fd);
    free(input);
}

static bool read_table(struct input *input, uint64_t *unpacked_size)
{
    const uint64_t length = input->size;
    uint8_t bytes[FOOTER_SIZE];
    const struct span footer = {bytes,
                                file_read_at(input->fd, length - FOOTER_SIZE, bytes, FOOTER_SIZE)};
    const uint64_t count = span_uint(footer, 0, 4);
    const size_t entry_size = span_uint(footer, 4, 1) & HAS_CHECKSUMS ? 12 : 8;
    const uint64_t trailer = TABLE_HEADER_SIZE + count * entry_size + FOOTER_SIZE;
    if (span_uint(footer, 5, 4) != FOOTER_MAGIC || count > MAX_FRAMES || trailer > length)
        return false;
    AUTO_FREE uint8_t *entries = xmalloc(trailer);
    const struct span table = {entries,
                               file_read_at(input->fd, length - trailer, entries, trailer)};
    uint64_t stored_at = 0;
    for (size_t i = 0, at = TABLE_HEADER_SIZE; i < count; i++, at += entry_size) {
        const struct frame frame = {.start = *unpacked_size,
                                    .stored_at = stored_at,
                                    .stored_size = (uint32_t)span_uint(table, at, 4),
                                    .size = (uint32_t)span_uint(table, at + 4, 4)};
        if (frame.size > MAX_FRAME_SIZE || frame.stored_size > 2 * MAX_FRAME_SIZE)
            return false;
        VEC_PUSH(&input->frames, frame);
        *unpacked_size += frame.size;
        stored_at += frame.stored_size;
    }
    return stored_at == length - trailer;
}

bool input_use_seek_table(struct input *input)
{
    uint64_t size = 0;
    struct error unused; /* Unpacking it whole fails for the same reason, and says so. */
    struct spool *spool = &input->unpacker.spool;
    if (!read_table(input, &size) || !spool_open(spool, &unused) ||
        !spool_resize(spool, size, &unused)) {
        VEC_FREE(&input->frames);
        return false;
    }
    spool->packed_size = input->size;
    input->size = size;
    memset(input->blocks, 0, sizeof input->blocks);
    return true;
}

uint64_t input_size(const struct input *input)
{
    return input->size;
}

/* `started` is when the work began that `spent` does not count yet. */
static void unpack_frame(const struct input *input, struct unpacker *unpacker, clock_t started,
                         struct frame *frame)
{
    frame->state = DAMAGED;
    unpacker->context = unpacker->context ?: ZSTD_createDCtx();
    if (!unpacker->context || (uint64_t)(input->spent + clock() - started) / CLOCKS_PER_SEC >=
                                  spool_seconds_allowed(unpacker->spool.packed_size))
        return;
    VEC_RESERVE(&unpacker->stored, frame->stored_size + 1);
    VEC_RESERVE(&unpacker->plain, frame->size + 1);
    uint8_t *stored = unpacker->stored.items, *plain = unpacker->plain.items;
    const size_t got = file_read_at(input->fd, frame->stored_at, stored, frame->stored_size);
    struct error unused;
    if (ZSTD_decompressDCtx(unpacker->context, plain, frame->size, stored, got) == frame->size &&
        spool_write(&unpacker->spool, frame->start, (struct span){plain, frame->size}, &unused))
        frame->state = UNPACKED;
}

/* The frames that hold a range are from `start` up to `end`. */
static struct range frames_of(const struct input *input, struct range range)
{
    const size_t first = VEC_COUNT_UP_TO(&input->frames, start, range.start);
    return first && range.start < range.end
               ? (struct range){first - 1, VEC_COUNT_UP_TO(&input->frames, start, range.end - 1)}
               : (struct range){0};
}

void input_prepare(struct input *input, struct range range, range_set *out)
{
    if (!input->frames.count)
        ranges_add(out, range.start, range.end);
    const struct range frames = frames_of(input, range);
    for (uint64_t i = frames.start; i < frames.end; i++) {
        struct frame *frame = &input->frames.items[i];
        if (frame->state == PACKED) {
            const clock_t started = clock();
            unpack_frame(input, &input->unpacker, started, frame);
            input->spent += clock() - started;
        }
        if (frame->state == UNPACKED)
            ranges_add(out, MAX(range.start, frame->start),
                       MIN(range.end, frame->start + frame->size));
    }
}

struct batch {
    const struct input *input;
    VEC(struct frame *) frames;
    size_t taken;
    clock_t started;
};

static void unpack_batch(void *context, unsigned index)
{
    struct batch *batch = context;
    struct unpacker unpacker = {.spool = batch->input->unpacker.spool};
    (void)index;
    for (size_t i;
         (i = __atomic_fetch_add(&batch->taken, 1, __ATOMIC_RELAXED)) < batch->frames.count;)
        unpack_frame(batch->input, &unpacker, batch->started, batch->frames.items[i]);
    unpacker_free(&unpacker);
}

void input_prepare_ahead(struct input *input, const range_set *ranges)
{
    struct batch batch = {.input = input, .started = clock()};
    uint64_t next = 0;
    VEC_EACH (range, ranges) {
        const struct range frames = frames_of(input, *range);
        for (next = MAX(next, frames.start); next < frames.end; next++)
            if (input->frames.items[next].state == PACKED)
                VEC_PUSH(&batch.frames, &input->frames.items[next]);
    }
    cpu_set_t cpus;
    if (batch.frames.count && sched_getaffinity(0, sizeof cpus, &cpus) == 0)
        workers_run((unsigned)MIN(CPU_COUNT(&cpus), MAX_UNPACKERS), unpack_batch, &batch);
    input->spent += clock() - batch.started;
    VEC_FREE(&batch.frames);
}

struct span input_map(const struct input *input)
{
    return file_map(input->frames.count ? input->unpacker.spool.fd : input->fd);
}

/* Stops at a frame that is damaged. */
static size_t read_uncached(struct input *input, uint64_t offset, void *out, size_t size)
{
    if (!input->frames.count)
        return file_read_at(input->fd, offset, out, size);
    AUTO_VEC range_set sound = {0};
    input_prepare(input, (struct range){offset, offset + size}, &sound);
    size = sound.count && sound.items->start == offset ? sound.items->end - offset : 0;
    return file_read_at(input->unpacker.spool.fd, offset, out, size);
}

static const struct block *block_at(struct input *input, uint64_t offset)
{
    /* Stacks lie a power of two apart, so the low bits alone would crowd a few slots. */
    const size_t slot = offset * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS);
    struct block *block = &input->blocks[input->is_sequential ? 0 : slot];
    if (block->offset != offset || !block->size) {
        uint8_t *bytes = block->bytes ? block->bytes : arena_alloc(&input->block_bytes, BLOCK_SIZE);
        *block = (struct block){offset, read_uncached(input, offset, bytes, BLOCK_SIZE), bytes};
    }
    return block;
}

void input_set_sequential(struct input *input, bool is_sequential)
{
    input->is_sequential = is_sequential;
}

size_t input_read(struct input *input, uint64_t offset, void *out, size_t size)
{
    if (offset >= input->size)
        return 0;
    if (size >= UNCACHED_READ)
        return read_uncached(input, offset, out, size);
    size_t done = 0;
    while (done < size) {
        const size_t within = (offset + done) % BLOCK_SIZE;
        const struct block *block = block_at(input, offset + done - within);
        if (within >= block->size)
            break;
        const size_t count = MIN(size - done, block->size - within);
        copy_field((uint8_t *)out + done, block->bytes + within, count);
        done += count;
    }
    return done;
}
