#include "input/seekable.h"

#include "base/vec.h"
#include "input/file.h"
#include "input/spool.h"

#include <zstd.h>

#define FOOTER_MAGIC UINT32_C(0x8f92eab1)
#define MAX_FRAME_SIZE (4 * MIB)

enum { TABLE_HEADER_SIZE = 8, FOOTER_SIZE = 9, HAS_CHECKSUMS = 0x80, MAX_FRAMES = 1 << 22 };

struct frame {
    uint64_t start, stored_at;
    uint32_t size, stored_size;
    enum { PACKED, UNPACKED, DAMAGED } state;
};

struct seekable {
    int fd;
    uint64_t size;
    VEC(struct frame) frames;
    struct spool spool;
    ZSTD_DCtx *context;
    byte_buffer stored, plain;
};

static bool read_table(struct seekable *file, uint64_t length)
{
    uint8_t bytes[FOOTER_SIZE];
    const struct span footer = {bytes,
                                file_read_at(file->fd, length - FOOTER_SIZE, bytes, FOOTER_SIZE)};
    const uint64_t count = span_uint(footer, 0, 4);
    const size_t entry_size = span_uint(footer, 4, 1) & HAS_CHECKSUMS ? 12 : 8;
    const uint64_t trailer = TABLE_HEADER_SIZE + count * entry_size + FOOTER_SIZE;
    if (span_uint(footer, 5, 4) != FOOTER_MAGIC || count > MAX_FRAMES || trailer > length)
        return false;
    AUTO_FREE uint8_t *entries = xmalloc(trailer);
    const struct span table = {entries, file_read_at(file->fd, length - trailer, entries, trailer)};
    uint64_t stored_at = 0;
    for (size_t i = 0, at = TABLE_HEADER_SIZE; i < count; i++, at += entry_size) {
        const struct frame frame = {.start = file->size,
                                    .stored_at = stored_at,
                                    .stored_size = (uint32_t)span_uint(table, at, 4),
                                    .size = (uint32_t)span_uint(table, at + 4, 4)};
        if (frame.size > MAX_FRAME_SIZE || frame.stored_size > 2 * MAX_FRAME_SIZE)
            return false;
        VEC_PUSH(&file->frames, frame);
        file->size += frame.size;
        stored_at += frame.stored_size;
    }
    return stored_at == length - trailer;
}

struct seekable *seekable_open(int fd, uint64_t length)
{
    struct seekable *file = xcalloc(1, sizeof *file);
    file->fd = fd;
    file->spool.fd = -1;
    struct error unused; /* Unpacking it whole fails for the same reason, and says so. */
    if (read_table(file, length) && spool_open(&file->spool, &unused) &&
        spool_resize(&file->spool, file->size, &unused) && (file->context = ZSTD_createDCtx()))
        return file;
    seekable_close(file);
    return NULL;
}

void seekable_close(struct seekable *file)
{
    if (!file)
        return;
    close_pointee(&file->spool.fd);
    ZSTD_freeDCtx(file->context);
    VEC_FREE(&file->frames);
    VEC_FREE(&file->stored);
    VEC_FREE(&file->plain);
    free(file);
}

uint64_t seekable_size(const struct seekable *file)
{
    return file->size;
}

static bool unpack_frame(struct seekable *file, const struct frame *frame)
{
    VEC_RESERVE(&file->stored, frame->stored_size + 1);
    VEC_RESERVE(&file->plain, frame->size + 1);
    const size_t got =
        file_read_at(file->fd, frame->stored_at, file->stored.items, frame->stored_size);
    struct error unused;
    return ZSTD_decompressDCtx(file->context, file->plain.items, frame->size, file->stored.items,
                               got) == frame->size &&
           spool_write(&file->spool, frame->start, (struct span){file->plain.items, frame->size},
                       &unused);
}

void seekable_unpack(struct seekable *file, struct range range, range_set *out)
{
    for (size_t i = VEC_COUNT_UP_TO(&file->frames, start, range.start) - 1;
         i < file->frames.count && file->frames.items[i].start < range.end; i++) {
        struct frame *frame = &file->frames.items[i];
        if (frame->state == PACKED)
            frame->state = unpack_frame(file, frame) ? UNPACKED : DAMAGED;
        if (frame->state == UNPACKED)
            ranges_add(out, MAX(range.start, frame->start),
                       MIN(range.end, frame->start + frame->size));
    }
}

int seekable_unpacked_fd(const struct seekable *file)
{
    return file->spool.fd;
}

size_t seekable_read(struct seekable *file, uint64_t offset, void *out, size_t size)
{
    range_set sound = {0};
    seekable_unpack(file, (struct range){offset, offset + size}, &sound);
    size = sound.count && sound.items->start == offset ? sound.items->end - offset : 0;
    VEC_FREE(&sound);
    return file_read_at(file->spool.fd, offset, out, size);
}
