#include "format/core_note.h"

#include <elf.h>
#include <sys/random.h>

enum {
    FIRST_CAPTURE_HEADER_SIZE = 72,
    CAPTURE_HEADER_SIZE = 80,
    MAPPING_SIZE = 20,
    MAPPING_SHARED = 8
};

struct capture_id capture_id_new(void)
{
    struct capture_id id;
    if (getrandom(id.bytes, sizeof id.bytes, GRND_NONBLOCK) != sizeof id.bytes) {
        /* It need only differ from that of other captures. */
        const uint64_t unique[] = {monotonic_ns(), (uint64_t)time(NULL)};
        memcpy(id.bytes, unique, sizeof id.bytes);
    }
    return id;
}

static void put_ranges(byte_buffer *out, const range_set *ranges)
{
    VEC_EACH (range, ranges) {
        put_uint(out, range->start, 8);
        put_uint(out, range->end, 8);
    }
}

static void put_tids(byte_buffer *out, const tid_list *tids)
{
    VEC_EACH (tid, tids)
        put_uint(out, (uint32_t)*tid, 4);
}

void capture_note_encode(const struct capture_note *note, byte_buffer *out)
{
    put_uint(out, CAPTURE_HEADER_SIZE, 4);
    put_uint(out, note->kind, 4);
    byte_buffer_append(out, note->id.bytes, sizeof note->id.bytes);
    put_uint(out, (uint64_t)note->captured_at, 8);
    put_uint(out, note->pause_ns, 8);
    put_uint(out, MAX(note->stale_bytes, ranges_total(&note->stale)), 8);
    put_uint(out, MAX(note->missing_bytes, ranges_total(&note->missing)), 8);
    put_uint(out, note->stale.count, 4);
    put_uint(out, note->missing.count, 4);
    put_uint(out, note->unstopped.count, 4);
    put_uint(out, note->captured_ms, 4);
    put_uint(out, note->left_asleep.count, 4);
    put_uint(out, note->ran_in_pause.count, 4);
    put_ranges(out, &note->stale);
    put_ranges(out, &note->missing);
    put_tids(out, &note->unstopped);
    put_tids(out, &note->left_asleep);
    put_tids(out, &note->ran_in_pause);
}

static void take_ranges(struct cursor *cursor, uint64_t count, range_set *out)
{
    for (uint64_t i = 0; i < count && !cursor->failed; i++) {
        const uint64_t start = cursor_uint(cursor, 8);
        ranges_add(out, start, cursor_uint(cursor, 8));
    }
    ranges_normalize(out);
}

static void take_tids(struct cursor *cursor, uint64_t count, tid_list *out)
{
    for (uint64_t i = 0; i < count && !cursor->failed; i++)
        VEC_PUSH(out, (int32_t)cursor_uint(cursor, 4));
}

bool capture_note_decode(struct span bytes, struct capture_note *out)
{
    *out = (struct capture_note){0};
    struct cursor cursor = cursor_at(bytes, 0);
    const uint64_t header_size = cursor_uint(&cursor, 4);
    const uint64_t kind = cursor_uint(&cursor, 4);
    const uint8_t *id = cursor_take(&cursor, sizeof out->id.bytes);
    if (!id || header_size < FIRST_CAPTURE_HEADER_SIZE)
        return false;
    memcpy(out->id.bytes, id, sizeof out->id.bytes);
    out->kind =
        kind == CAPTURE_STACKS || kind == CAPTURE_PACK ? (enum capture_kind)kind : CAPTURE_FULL;
    out->captured_at = (int64_t)cursor_uint(&cursor, 8);
    out->pause_ns = cursor_uint(&cursor, 8);
    out->stale_bytes = cursor_uint(&cursor, 8);
    out->missing_bytes = cursor_uint(&cursor, 8);
    const uint64_t stale_count = cursor_uint(&cursor, 4);
    const uint64_t missing_count = cursor_uint(&cursor, 4);
    const uint64_t unstopped_count = cursor_uint(&cursor, 4);
    out->captured_ms = (uint32_t)cursor_uint(&cursor, 4) % 1000;
    out->lists_sleepers = header_size >= CAPTURE_HEADER_SIZE;
    const uint64_t asleep_count = out->lists_sleepers ? cursor_uint(&cursor, 4) : 0;
    const uint64_t ran_count = out->lists_sleepers ? cursor_uint(&cursor, 4) : 0;
    cursor = cursor_at(bytes, header_size);
    take_ranges(&cursor, stale_count, &out->stale);
    take_ranges(&cursor, missing_count, &out->missing);
    take_tids(&cursor, unstopped_count, &out->unstopped);
    take_tids(&cursor, asleep_count, &out->left_asleep);
    take_tids(&cursor, ran_count, &out->ran_in_pause);
    if (cursor.failed)
        capture_note_free(out);
    return !cursor.failed;
}

void capture_note_free(struct capture_note *note)
{
    VEC_FREE(&note->stale);
    VEC_FREE(&note->missing);
    VEC_FREE(&note->unstopped);
    VEC_FREE(&note->left_asleep);
    VEC_FREE(&note->ran_in_pause);
    *note = (struct capture_note){0};
}

void mappings_note_encode(const mapping_list *mappings, byte_buffer *out)
{
    VEC_EACH (mapping, mappings) {
        put_uint(out, mapping->start, 8);
        put_uint(out, mapping->end, 8);
        put_uint(out,
                 (mapping->readable ? PF_R : 0U) | (mapping->writable ? PF_W : 0U) |
                     (mapping->executable ? PF_X : 0U) | (mapping->shared ? MAPPING_SHARED : 0U),
                 4);
    }
}

bool mappings_note_decode(struct span bytes, mapping_list *out)
{
    uint64_t end = 0;
    for (size_t at = 0; at + MAPPING_SIZE <= bytes.size; at += MAPPING_SIZE) {
        const uint64_t flags = span_uint(bytes, at + 16, 4);
        VEC_PUSH(out, (struct mapping){.start = span_uint(bytes, at, 8),
                                       .end = span_uint(bytes, at + 8, 8),
                                       .readable = flags & PF_R,
                                       .writable = flags & PF_W,
                                       .executable = flags & PF_X,
                                       .shared = flags & MAPPING_SHARED});
        const struct mapping *added = VEC_LAST(out);
        if (added->start < end || added->end <= added->start) {
            VEC_FREE(out);
            return false;
        }
        end = added->end;
    }
    return true;
}

enum { DIGIT_BITS = 7, MORE_DIGITS = 1 << DIGIT_BITS };

static void put_number(byte_buffer *out, uint64_t value)
{
    for (; value >= MORE_DIGITS; value >>= DIGIT_BITS)
        VEC_PUSH(out, (uint8_t)(value | MORE_DIGITS));
    VEC_PUSH(out, (uint8_t)value);
}

static size_t number_size(uint64_t value)
{
    return (size_t)(63 - __builtin_clzll(value | 1)) / 7 + 1;
}

uint64_t scraps_encoded_size(const range_set *ranges)
{
    uint64_t total = 0, end = 0;
    VEC_EACH (range, ranges) {
        const uint64_t size = range->end - range->start;
        total += number_size(range->start - end) + number_size(size) + size;
        end = range->end;
    }
    return total;
}

bool scraps_encode(const range_set *ranges, const struct memory *memory, byte_buffer *out)
{
    VEC_RESERVE(out, out->count + scraps_encoded_size(ranges));
    uint64_t end = 0;
    VEC_EACH (range, ranges) {
        const uint64_t size = range->end - range->start;
        put_number(out, range->start - end);
        put_number(out, size);
        if (!memory_read(memory, range->start, out->items + out->count, size))
            return false;
        out->count += size;
        end = range->end;
    }
    return true;
}
