#include "io/compress.h"

#include "base/ranges.h"
#include "base/workers.h"
#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <zstd.h>

enum { LEVEL = 1, SQUEEZE_LEVEL = -7, LOCKS = 64 };
/* A frame's place in the spool begins a block, and holds even one that does not compress. */
enum { FRAME_BOUND = ZSTD_COMPRESSBOUND(PACKED_FRAME_SIZE), STRIDE = PACKED_FRAME_SIZE + 8192 };
_Static_assert(STRIDE >= FRAME_BOUND, "a frame must fit in its place");
/* Space is given back in steps, because a punched hole makes ext4 write the data out first. */
enum { RELEASE_STEP = 8 * 1024 * 1024 };

#define SEEK_TABLE_MAGIC UINT32_C(0x184D2A5E)
#define SEEK_FOOTER_MAGIC UINT32_C(0x8F92EAB1)

struct writer {
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *decompressor;
    uint64_t frame;
    range_set written; /* Of that frame, since the last flush. */
    uint8_t fresh[PACKED_FRAME_SIZE], old[PACKED_FRAME_SIZE], stored[FRAME_BOUND];
};

struct packed_file {
    struct sink *spool;
    uint64_t length;
    VEC(uint32_t) sizes; /* Of each frame in the spool; 0 for one of zeros, which is not there. */
    pthread_mutex_t locks[LOCKS];
    struct writer *writers[MAX_WORKERS];

    /* Once it is finished: */
    byte_buffer zeros, table;
    size_t next_frame, released_frames;
    uint64_t position, unreleased; /* In that frame, or after the last in the table. */
};

struct packed_file *packed_open(struct sink *spool)
{
    struct packed_file *file = xcalloc(1, sizeof *file);
    file->spool = spool;
    for (size_t i = 0; i < LOCKS; i++)
        pthread_mutex_init(&file->locks[i], NULL);
    return file;
}

static void free_writers(struct packed_file *file)
{
    for (size_t i = 0; i < MAX_WORKERS; i++) {
        struct writer *writer = file->writers[i];
        if (!writer)
            continue;
        ZSTD_freeCCtx(writer->compressor);
        ZSTD_freeDCtx(writer->decompressor);
        VEC_FREE(&writer->written);
        free(writer);
        file->writers[i] = NULL;
    }
}

void packed_close(struct packed_file *file)
{
    if (!file)
        return;
    free_writers(file);
    VEC_FREE(&file->sizes);
    VEC_FREE(&file->zeros);
    VEC_FREE(&file->table);
    free(file);
}

static struct writer *writer_of(struct packed_file *file, unsigned index)
{
    if (file->writers[index])
        return file->writers[index];
    struct writer *writer = file->writers[index] = xcalloc(1, sizeof *writer);
    writer->compressor = ZSTD_createCCtx();
    writer->decompressor = ZSTD_createDCtx();
    if (!writer->compressor || !writer->decompressor)
        xmalloc_failed(0);
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_checksumFlag, 1);
    return writer;
}

static struct span compress(struct writer *writer, struct span bytes, int level)
{
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, level);
    const size_t size = ZSTD_compress2(writer->compressor, writer->stored, sizeof writer->stored,
                                       bytes.data, bytes.size);
    if (ZSTD_isError(size))
        xmalloc_failed(0);
    return (struct span){writer->stored, size};
}

/* Into `old`. Returns the size, which after a failure is 0. */
static size_t load(struct packed_file *file, struct writer *writer, int fd, struct range stored)
{
    const size_t size = file_read_at(fd, stored.start, writer->stored, stored.end - stored.start);
    const size_t got = ZSTD_decompressDCtx(writer->decompressor, writer->old, sizeof writer->old,
                                           writer->stored, size);
    if (size && !ZSTD_isError(got))
        return got;
    errno = EIO;
    sink_fail(file->spool);
    return 0;
}

static size_t frame_length(const struct packed_file *file, uint64_t frame)
{
    return MIN(PACKED_FRAME_SIZE, file->length - frame * PACKED_FRAME_SIZE);
}

/* Fills in what the writer has not written of its frame. */
static void complete_frame(struct packed_file *file, struct writer *writer, size_t length)
{
    AUTO_VEC range_set gaps = {0};
    ranges_normalize(&writer->written);
    ranges_without(&writer->written, (struct range){0, length}, &gaps);
    const uint64_t place = writer->frame * STRIDE, size = file->sizes.items[writer->frame];
    const size_t known = gaps.count && size ? load(file, writer, file->spool->fd,
                                                   (struct range){place, place + size})
                                            : 0;
    VEC_EACH (gap, &gaps) {
        const size_t end = MAX(gap->start, MIN(gap->end, known));
        memcpy(writer->fresh + gap->start, writer->old + gap->start, end - gap->start);
        memset(writer->fresh + end, 0, gap->end - end);
    }
}

static void store_frame(struct packed_file *file, struct writer *writer)
{
    const size_t length = frame_length(file, writer->frame);
    pthread_mutex_t *lock = &file->locks[writer->frame % LOCKS];
    pthread_mutex_lock(lock);
    complete_frame(file, writer, length);
    const struct span stored = compress(writer, (struct span){writer->fresh, length}, LEVEL);
    sink_write_at(file->spool, stored, writer->frame * STRIDE);
    file->sizes.items[writer->frame] = (uint32_t)stored.size;
    pthread_mutex_unlock(lock);
    writer->written.count = 0;
}

void packed_flush(struct packed_file *file, unsigned index)
{
    if (file->writers[index] && file->writers[index]->written.count)
        store_frame(file, file->writers[index]);
}

/* Stores a frame again, at the length that it has now. */
static void rewrite(struct packed_file *file, uint64_t frame)
{
    struct writer *writer = writer_of(file, 0);
    packed_flush(file, 0);
    writer->frame = frame;
    store_frame(file, writer);
}

void packed_extend(struct packed_file *file, uint64_t length)
{
    const size_t count = howmany(length, PACKED_FRAME_SIZE), old_count = file->sizes.count;
    if (length <= file->length)
        return;
    const bool last_was_short = file->length % PACKED_FRAME_SIZE;
    file->length = length;
    while (file->sizes.count < count)
        VEC_PUSH(&file->sizes, 0);
    if (last_was_short && file->sizes.items[old_count - 1])
        rewrite(file, old_count - 1);
}

void packed_write(struct packed_file *file, unsigned index, struct span bytes, uint64_t offset)
{
    struct writer *writer = writer_of(file, index);
    while (bytes.size) {
        const size_t at = offset % PACKED_FRAME_SIZE,
                     size = MIN(bytes.size, PACKED_FRAME_SIZE - at);
        if (writer->frame != offset / PACKED_FRAME_SIZE)
            packed_flush(file, index);
        writer->frame = offset / PACKED_FRAME_SIZE;
        memcpy(writer->fresh + at, bytes.data, size);
        ranges_add(&writer->written, at, at + size);
        bytes = (struct span){bytes.data + size, bytes.size - size};
        offset += size;
    }
}

struct span packed_squeeze(struct packed_file *file, unsigned index, struct span bytes)
{
    return compress(writer_of(file, index), bytes, SQUEEZE_LEVEL);
}

void packed_write_squeezed(struct packed_file *file, unsigned index, int fd, struct range stored,
                           uint64_t offset)
{
    struct writer *writer = writer_of(file, index);
    const size_t size = load(file, writer, fd, stored);
    /* A flush needs the buffer that they are in. */
    AUTO_FREE uint8_t *bytes = xmemdup(writer->old, size, size + 1);
    packed_write(file, index, (struct span){bytes, size}, offset);
}

static void release_spool(struct packed_file *file)
{
    fallocate(file->spool->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              (off_t)(file->released_frames * STRIDE),
              (off_t)((file->next_frame - file->released_frames) * STRIDE));
    file->released_frames = file->next_frame;
    file->unreleased = 0;
}

/* Reads on in one frame, or in the table. Returns how much, which after a failure is 0. */
static size_t read_part(struct packed_file *file, uint8_t *out, size_t size)
{
    const bool in_table = file->next_frame == file->sizes.count;
    const uint32_t stored = in_table ? 0 : file->sizes.items[file->next_frame];
    const byte_buffer *constant = in_table ? &file->table : &file->zeros;
    const uint64_t length = stored ?: constant->count;
    size = MIN(size, length - file->position);
    if (!stored)
        memcpy(out, constant->items + file->position, size);
    else if (file_read_at(file->spool->fd, file->next_frame * STRIDE + file->position, out, size) !=
             size)
        return 0;
    file->position += size;
    if (file->position == length && !in_table) {
        file->next_frame++;
        file->position = 0;
        file->unreleased += stored;
        if (file->unreleased >= RELEASE_STEP)
            release_spool(file);
    }
    return size;
}

static bool read_next(void *source, uint8_t *out, size_t size)
{
    for (size_t got = 0; size; out += got, size -= got)
        if (!(got = read_part(source, out, size)))
            return false;
    return true;
}

struct content packed_finish(struct packed_file *file)
{
    if (file->sizes.count && !*VEC_LAST(&file->sizes))
        rewrite(file, file->sizes.count - 1);
    struct writer *writer = writer_of(file, 0);
    memset(writer->fresh, 0, sizeof writer->fresh);
    const struct span zeros =
        compress(writer, (struct span){writer->fresh, sizeof writer->fresh}, LEVEL);
    byte_buffer_append(&file->zeros, zeros.data, zeros.size);
    free_writers(file);

    enum { ENTRY_SIZE = 8, FOOTER_SIZE = 9 };
    byte_buffer *table = &file->table;
    uint64_t total = 0;
    put_uint(table, SEEK_TABLE_MAGIC, 4);
    put_uint(table, file->sizes.count * ENTRY_SIZE + FOOTER_SIZE, 4);
    for (size_t i = 0; i < file->sizes.count; i++) {
        const uint64_t stored = file->sizes.items[i] ?: file->zeros.count;
        put_uint(table, stored, 4);
        put_uint(table, frame_length(file, i), 4);
        total += stored;
    }
    put_uint(table, file->sizes.count, 4);
    put_uint(table, 0, 1); /* No checksums in the table. */
    put_uint(table, SEEK_FOOTER_MAGIC, 4);
    return (struct content){
        .stream = {.read = read_next, .source = file, .size = total + table->count}};
}
