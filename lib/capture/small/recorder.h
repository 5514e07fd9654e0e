/* Notes exactly which bytes were read from a memory. */
#pragma once

#include "base/addrmap.h"
#include "base/memory.h"
#include "base/ranges.h"

/* Set `source`, and zero the rest. */
struct recorder {
    struct memory source;
    struct addrmap by_address;
    VEC(struct recorded_block *) blocks;
    struct recorded_block *last;
};

/* Reads from the source. The recorder must not move while this is in use. */
struct memory recorder_memory(struct recorder *recorder);
/* Notes these bytes, without a look at the source. */
void recorder_mark(struct recorder *recorder, uint64_t address, size_t size);
/* Notes whatever the source has of the range, as if it had been read. */
void recorder_keep(struct recorder *recorder, struct range range);
void recorder_keep_all(struct recorder *recorder, const range_set *ranges);
/* Returns the normalized ranges, and frees the rest. */
range_set recorder_finish(struct recorder *recorder);
