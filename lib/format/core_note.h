/* The notes that we add to a core. doc/internals/formats.md has their layout. */
#pragma once

#include "base/cursor.h"
#include "base/mapping.h"
#include "base/memory.h"
#include "base/ranges.h"

#define CORE_NOTE_OWNER "SNAPCORE"

/* gdb goes by the type alone when it does not know the owner, so these are like no other. */
enum {
    CORE_NOTE_CAPTURE = 0x534e4101,
    CORE_NOTE_MAPPINGS = 0x534e4102,
    CORE_NOTE_SCRAPS = 0x534e4103,   /* Memory in small pieces: see `scraps_encode`. */
    CORE_NOTE_ACTIVITY = 0x534e4110, /* See format/activity_note.h. */
};

/* Random. A core and its sidecar have the same. */
struct capture_id {
    uint8_t bytes[16];
};

enum capture_kind {
    CAPTURE_FOREIGN, /* The core has no note of ours. */
    CAPTURE_FULL,
    CAPTURE_STACKS,
    CAPTURE_PACK,
};

typedef VEC(int32_t) tid_list;

struct capture_note {
    struct capture_id id;
    enum capture_kind kind;
    int64_t captured_at;  /* Seconds since the epoch. */
    uint32_t captured_ms; /* Past that second. */
    uint64_t pause_ns;
    /* The totals hold even where a writer had no room to list every range. */
    uint64_t stale_bytes, missing_bytes;
    range_set stale;    /* In the core, but not confirmed during the pause. Normalized. */
    range_set missing;  /* Belongs in the core, but was not copied. Normalized. */
    tid_list unstopped; /* Threads that did not stop, and so have no NT_PRSTATUS. */
    /* Else the note is of release 0.1.1 or before, which stopped every thread, and whose sidecar
     * has kernel stacks from some time before the pause. */
    bool lists_sleepers;
    tid_list left_asleep, ran_in_pause; /* As in `struct thread`. */
};

/* Never waits for entropy. */
struct capture_id capture_id_new(void);

/* Appends the description of CORE_NOTE_CAPTURE: 80 bytes, 16 for a range and 4 for a thread. */
void capture_note_encode(const struct capture_note *note, byte_buffer *out);
/* Leaves `out` zeroed if the bytes are damaged. */
bool capture_note_decode(struct span bytes, struct capture_note *out);
void capture_note_free(struct capture_note *note);

/* CORE_NOTE_MAPPINGS has the extent and permissions of every mapping, in 20 bytes each. A core
 * needs it unless it has one PT_LOAD for each mapping. */
void mappings_note_encode(const mapping_list *mappings, byte_buffer *out);
/* Fills an empty list, without paths. It stays empty if they are out of order, and so damaged. */
bool mappings_note_decode(struct span bytes, mapping_list *out);

/* Many small pieces of an address space, stored compactly.
 *
 * A piece is its distance from the end of the piece before (or from 0) and its size, both as
 * ULEB128, and then its bytes. A core may have several such notes, in the order of addresses.
 *
 * This appends the memory's bytes in the normalized ranges. False if it lacks any. */
bool scraps_encode(const range_set *ranges, const struct memory *memory, byte_buffer *out);
uint64_t scraps_encoded_size(const range_set *ranges);

enum { MAX_SCRAP_HEADER = 20 };

/* Replaces `scrap`, which is zeroed at first, with the range of the next one: never empty, and at a
 * higher address. Leaves the cursor at its bytes. False if the two numbers are damaged. */
static inline bool scraps_next(struct cursor *cursor, struct range *scrap)
{
    const uint64_t end = scrap->end, gap = cursor_leb128(cursor), size = cursor_leb128(cursor);
    *scrap = (struct range){end + gap, end + gap + size};
    return !cursor->failed && scrap->start >= end && scrap->end > scrap->start;
}
