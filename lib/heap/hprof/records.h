/* The framing of an HPROF file: big-endian records, and heap dump segments of sub-records. Several
 * threads each fill a buffer, and write it in turn. Nothing seeks, so the file may be a pipe. */
#pragma once

#include "base/vec.h"
#include "base/workers.h"
#include "io/sink.h"

/* The names are those of heapDumper.cpp. */
enum hprof_tag {
    HPROF_UTF8 = 0x01,
    HPROF_LOAD_CLASS = 0x02,
    HPROF_FRAME = 0x04,
    HPROF_TRACE = 0x05,
    HPROF_HEAP_DUMP_SEGMENT = 0x1c,
    HPROF_HEAP_DUMP_END = 0x2c,
};

enum hprof_subtag {
    HPROF_GC_ROOT_JNI_GLOBAL = 0x01,
    HPROF_GC_ROOT_JNI_LOCAL = 0x02,
    HPROF_GC_ROOT_JAVA_FRAME = 0x03,
    HPROF_GC_ROOT_STICKY_CLASS = 0x05,
    HPROF_GC_ROOT_THREAD_BLOCK = 0x06,
    HPROF_GC_ROOT_THREAD_OBJ = 0x08,
    HPROF_GC_CLASS_DUMP = 0x20,
    HPROF_GC_INSTANCE_DUMP = 0x21,
    HPROF_GC_OBJ_ARRAY_DUMP = 0x22,
    HPROF_GC_PRIM_ARRAY_DUMP = 0x23,
    HPROF_GC_ROOT_UNKNOWN = 0xff,
};

/* Of segments, roughly, and exactly of gzip members. */
enum { HPROF_BLOCK_SIZE = 1 << 20 };

/* Each object and class cites the trace of its allocation. This one has no frames. */
enum { HPROF_EMPTY_TRACE = 1 };

struct hprof_stream {
    struct sink sink;
    bool gzip;
    struct turns turns;
    uint64_t written;
};

/* Zeroed but for `stream`, it is empty and has the first turn. */
struct records {
    struct hprof_stream *stream;
    uint64_t turn;
    byte_buffer bytes, packed;
    size_t segment; /* Where the body of the open segment begins, or 0. */
    struct libdeflate_compressor *compressor;
};

/* Stores a big-endian integer of 1 to 8 bytes, and returns its end. It may change 8 bytes. */
static inline uint8_t *big_endian_store(uint8_t *at, uint64_t value, size_t width)
{
    const uint64_t swapped = __builtin_bswap64(value << (64 - 8 * width));
    memcpy(at, &swapped, sizeof swapped);
    return at + width;
}

/* Appends `size` bytes for the caller to fill with `big_endian_store`. */
static inline uint8_t *records_take(struct records *records, size_t size)
{
    byte_buffer *bytes = &records->bytes;
    if (bytes->count + size + sizeof(uint64_t) > bytes->capacity)
        VEC_RESERVE(bytes, bytes->count + size + sizeof(uint64_t));
    bytes->count += size;
    return bytes->items + bytes->count - size;
}

static inline void records_put(struct records *records, uint64_t value, size_t width)
{
    big_endian_store(records_take(records, width), value, width);
}

/* Begins a record with a body of that size, after the open segment. */
void records_begin(struct records *records, enum hprof_tag tag, uint64_t size);
/* Private: the rare case of `records_make_room`. */
void records_open_segment(struct records *records);

/* Comes before each sub-record, but for one that has a segment of its own from `records_begin`. */
static inline void records_make_room(struct records *records)
{
    if (!records->segment || records->bytes.count - records->segment > HPROF_BLOCK_SIZE)
        records_open_segment(records);
}

/* Waits for its turn, and writes what it holds. It keeps the turn. A failure stays in the sink. */
void records_flush(struct records *records);
/* Frees what it holds. */
void records_free(struct records *records);
