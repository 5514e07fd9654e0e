/* Many small pieces of an address space, stored compactly.
 *
 * A piece is its distance from the end of the piece before (or from 0) and its size, both as
 * ULEB128, and then its bytes. */
#pragma once

#include "base/cursor.h"
#include "base/memory.h"
#include "base/ranges.h"

struct scrap {
    uint64_t address;
    struct span bytes;
};

/* Appends what `memory` has of the normalized ranges. */
void scraps_encode(const range_set *ranges, const struct memory *memory, byte_buffer *out);

/* Replaces `scrap`, which is zeroed at first, with the next one: never empty, and at a higher
 * address. False at the end; `cursor->failed` then tells whether the bytes were damaged. */
bool scraps_next(struct cursor *cursor, struct scrap *scrap);
