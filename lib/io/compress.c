#include "io/compress.h"

#include "base/ranges.h"
#include "base/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <zstd.h>

enum { FRAME_SIZE = 1024 * 1024, LEVEL = 1, RELEASE_STEP = 32 * FRAME_SIZE };

#define SEEK_TABLE_MAGIC UINT32_C(0x184D2A5E)
#define SEEK_FOOTER_MAGIC UINT32_C(0x8F92EAB1)

struct compression {
    struct sink *sink;
    const struct content *content;
    const struct progress *progress;
    uint64_t size;
    range_set holes;
    _Atomic uint64_t next_to_read;
    struct turns writing; /* A frame's turn is its offset. */
    byte_buffer seek_table;
};

struct compressor {
    ZSTD_CCtx *context;
    uint8_t input[FRAME_SIZE], output[ZSTD_COMPRESSBOUND(FRAME_SIZE)];
    size_t output_size;
    bool holds_zeros; /* The output is a whole frame of them. */
};

static void compress_frame(struct compression *job, struct compressor *compressor,
                           struct range frame)
{
    const size_t size = frame.end - frame.start;
    const bool zeros = size == FRAME_SIZE && ranges_cover(&job->holes, frame);
    if (zeros && compressor->holds_zeros)
        return;
    compressor->holds_zeros = zeros;
    const uint8_t *bytes = content_read(job->content, frame.start, size, compressor->input);
    if (bytes) {
        compressor->output_size = ZSTD_compress2(compressor->context, compressor->output,
                                                 sizeof compressor->output, bytes, size);
        errno = ENOMEM;
    }
    if (!bytes || ZSTD_isError(compressor->output_size))
        sink_fail(job->sink);
}

static void write_in_turn(struct compression *job, const struct compressor *compressor,
                          struct range frame)
{
    turns_await(&job->writing, frame.start);
    sink_append(job->sink, (struct span){compressor->output, compressor->output_size});
    put_uint(&job->seek_table, compressor->output_size, 4);
    put_uint(&job->seek_table, frame.end - frame.start, 4);
    turns_pass(&job->writing, frame.end);
    if (job->content->in_file && frame.end % RELEASE_STEP == 0)
        fallocate(job->content->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  (off_t)(frame.end - RELEASE_STEP), RELEASE_STEP);
}

static void compress_frames(void *context, unsigned index)
{
    struct compression *job = context;
    AUTO_FREE struct compressor *compressor = xcalloc(1, sizeof *compressor);
    compressor->context = ZSTD_createCCtx();
    if (!compressor->context)
        xmalloc_failed(0);
    ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_checksumFlag, 1);
    while (!job->sink->failure) {
        const uint64_t start = (job->next_to_read += FRAME_SIZE) - FRAME_SIZE;
        if (start >= job->size)
            break;
        const struct range frame = {start, MIN(start + FRAME_SIZE, job->size)};
        compress_frame(job, compressor, frame);
        write_in_turn(job, compressor, frame);
        if (index == 0)
            progress_show(job->progress, "compressing", frame.end, job->size);
    }
    ZSTD_freeCCtx(compressor->context);
}

static void write_seek_table(struct compression *job)
{
    byte_buffer *table = &job->seek_table, header = {0};
    put_uint(table, howmany(job->size, FRAME_SIZE), 4);
    byte_buffer_append(table, NULL, 1); /* No checksums in the table. */
    put_uint(table, SEEK_FOOTER_MAGIC, 4);
    put_uint(&header, SEEK_TABLE_MAGIC, 4);
    put_uint(&header, table->count, 4);
    sink_append(job->sink, (struct span){header.items, header.count});
    sink_append(job->sink, (struct span){table->items, table->count});
    VEC_FREE(&header);
}

bool output_zstd(struct sink *sink, const struct content *content, unsigned workers,
                 const struct progress *progress, struct error *error)
{
    struct compression job = {.sink = sink,
                              .content = content,
                              .progress = progress,
                              .size = content_size(content),
                              .writing = TURNS_INITIALIZER};
    AUTO_VEC range_set extents = {0};
    content_extents(content, &extents);
    ranges_without(&extents, (struct range){0, job.size}, &job.holes);
    workers_run(workers, compress_frames, &job);
    write_seek_table(&job);
    VEC_FREE(&job.holes);
    VEC_FREE(&job.seek_table);
    return sink_check(sink, error);
}
