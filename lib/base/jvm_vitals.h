/* How long a JVM has run, how full its heap is, and how much it has collected. */
#pragma once

#include "base/common.h"

/* The part of the heap that only a full or concurrent collection frees is called tenured here: the
 * old generation, or all of a heap that has none. Sizes are bytes. */
struct heap_use {
    bool known;
    uint64_t used, max;
    uint64_t tenured_used, tenured_max;
};

/* Zeroed, it says that nothing is known. */
struct jvm_vitals {
    bool knows_uptime, knows_collections, knows_full_collections, knows_pauses, knows_errors;
    uint64_t uptime_ms;
    struct heap_use heap;
    uint64_t collections, full_collections;
    uint64_t pause_ms; /* In all collections that have ended. */
    /* The OutOfMemoryErrors that the JVM itself has thrown. */
    uint64_t metaspace_errors, other_memory_errors;
};
