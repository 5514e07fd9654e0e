#include "heap/hprof/records.h"

#include <libdeflate.h>

enum { GZIP_LEVEL = 1, GZIP_HEADER_SIZE = 10, GZIP_FLAGS_AT = 3, GZIP_HAS_COMMENT = 1 << 4 };

static void close_segment(struct records *records)
{
    if (!records->segment)
        return;
    const uint32_t size = __builtin_bswap32((uint32_t)(records->bytes.count - records->segment));
    memcpy(records->bytes.items + records->segment - sizeof size, &size, sizeof size);
    records->segment = 0;
}

void records_begin(struct records *records, enum hprof_tag tag, uint64_t size)
{
    close_segment(records);
    records_put(records, tag, 1);
    records_put(records, 0, 4); /* Microseconds since the header's time. */
    records_put(records, size, 4);
}

void records_open_segment(struct records *records)
{
    records_begin(records, HPROF_HEAP_DUMP_SEGMENT, 0);
    records->segment = records->bytes.count;
}

static void pack(struct records *records)
{
    records->compressor = records->compressor ?: libdeflate_alloc_compressor(GZIP_LEVEL);
    if (!records->compressor)
        xmalloc_failed(0);
    byte_buffer *packed = &records->packed;
    const size_t bound = libdeflate_gzip_compress_bound(records->compressor, HPROF_BLOCK_SIZE);
    packed->count = 0;
    for (size_t at = 0; at < records->bytes.count; at += HPROF_BLOCK_SIZE) {
        VEC_RESERVE(packed, packed->count + bound);
        packed->count += libdeflate_gzip_compress(records->compressor, records->bytes.items + at,
                                                  MIN(records->bytes.count - at, HPROF_BLOCK_SIZE),
                                                  packed->items + packed->count, bound);
    }
}

static void append(struct hprof_stream *stream, const void *bytes, size_t size)
{
    sink_append(&stream->sink, (struct span){bytes, size});
    stream->written += size;
}

void records_flush(struct records *records)
{
    /* In the first member, this tells Eclipse MAT that it can seek from member to member. */
    static const char COMMENT[] = "HPROF BLOCKSIZE=1048576";
    struct hprof_stream *stream = records->stream;
    close_segment(records);
    if (stream->gzip)
        pack(records);
    const byte_buffer *bytes = stream->gzip ? &records->packed : &records->bytes;
    turns_await(&stream->turns, records->turn);
    const size_t header = stream->gzip && !stream->written && bytes->count ? GZIP_HEADER_SIZE : 0;
    if (header) {
        bytes->items[GZIP_FLAGS_AT] |= GZIP_HAS_COMMENT;
        append(stream, bytes->items, header);
        append(stream, COMMENT, sizeof COMMENT);
    }
    if (bytes->count)
        append(stream, bytes->items + header, bytes->count - header);
    records->bytes.count = 0;
}

void records_free(struct records *records)
{
    VEC_FREE(&records->bytes);
    VEC_FREE(&records->packed);
    libdeflate_free_compressor(records->compressor);
    records->compressor = NULL;
}
