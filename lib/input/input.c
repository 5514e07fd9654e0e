#include "input/input.h"

#include "input/seekable.h"

enum { BLOCK_SIZE = 4096, SET_BITS = 8, UNCACHED_READ = 4 * BLOCK_SIZE };

struct block {
    uint64_t offset;
    size_t size;
    uint8_t *bytes;
};

struct input {
    int fd;
    uint64_t size;
    struct seekable *seekable;
    struct block sets[1 << SET_BITS][2]; /* The more recently used first. */
};

struct input *input_open(int fd)
{
    struct input *input = xcalloc(1, sizeof *input);
    input->fd = fd;
    input->size = file_size(fd);
    return input;
}

static void forget_blocks(struct input *input)
{
    for (size_t i = 0; i < ARRAY_SIZE(input->sets); i++) {
        free(input->sets[i][0].bytes);
        free(input->sets[i][1].bytes);
    }
    memset(input->sets, 0, sizeof input->sets);
}

void input_close(struct input *input)
{
    if (!input)
        return;
    forget_blocks(input);
    seekable_close(input->seekable);
    close_pointee(&input->fd);
    free(input);
}

bool input_use_seek_table(struct input *input)
{
    input->seekable = seekable_open(input->fd, input->size);
    if (!input->seekable)
        return false;
    input->size = seekable_size(input->seekable);
    forget_blocks(input);
    return true;
}

uint64_t input_size(const struct input *input)
{
    return input->size;
}

static size_t read_uncached(struct input *input, uint64_t offset, void *out, size_t size)
{
    return input->seekable ? seekable_read(input->seekable, offset, out, size)
                           : file_read_at(input->fd, offset, out, size);
}

static const struct block *block_at(struct input *input, uint64_t offset)
{
    /* Stacks lie a power of two apart, so the low bits alone would crowd a few sets. */
    struct block *set = input->sets[offset * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SET_BITS)];
    if (set[0].offset == offset && set[0].bytes)
        return set;
    struct block other = set[1];
    if (other.offset != offset || !other.bytes) {
        other.bytes = other.bytes ? other.bytes : xmalloc(BLOCK_SIZE);
        other.offset = offset;
        other.size = read_uncached(input, offset, other.bytes, BLOCK_SIZE);
    }
    set[1] = set[0];
    set[0] = other;
    return set;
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
        memcpy((uint8_t *)out + done, block->bytes + within, count);
        done += count;
    }
    return done;
}

struct span input_map(const struct input *input)
{
    return file_map(input->seekable ? seekable_unpacked_fd(input->seekable) : input->fd);
}

void input_prepare(struct input *input, struct range range, range_set *out)
{
    if (input->seekable)
        seekable_unpack(input->seekable, range, out);
    else
        ranges_add(out, range.start, range.end);
}
