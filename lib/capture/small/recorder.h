/* Notes exactly which bytes were read from a memory. */
#pragma once

#include "base/byte_set.h"
#include "base/memory.h"

struct recorder {
    struct memory source;
    struct byte_set *read; /* It is added to. */
};

/* Reads from the source. The recorder must not move while this is in use. */
struct memory recorder_memory(struct recorder *recorder);
/* Notes whatever the source has of the range, as if it had been read. */
void recorder_keep(struct recorder *recorder, struct range range);
void recorder_keep_all(struct recorder *recorder, const range_set *ranges);
