#include "capture/small/recorder.h"

static size_t read_and_mark(void *source, uint64_t address, void *out, size_t size)
{
    struct recorder *recorder = source;
    const size_t got = recorder->source.read(recorder->source.source, address, out, size);
    byte_set_add(recorder->read, address, got);
    return got;
}

struct memory recorder_memory(struct recorder *recorder)
{
    return (struct memory){read_and_mark, recorder, recorder->source.word_size};
}

void recorder_keep(struct recorder *recorder, struct range range)
{
    uint8_t bytes[BYTE_BLOCK];
    for (uint64_t at = range.start; at < range.end;) {
        const size_t size = MIN(range.end - at, BYTE_BLOCK - at % BYTE_BLOCK);
        read_and_mark(recorder, at, bytes, size);
        at += size;
    }
}

void recorder_keep_all(struct recorder *recorder, const range_set *ranges)
{
    VEC_EACH (range, ranges)
        recorder_keep(recorder, *range);
}
