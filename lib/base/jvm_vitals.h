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

/* The full collection that is in progress or, failing that, the last one. */
struct full_collection {
    bool known, in_progress;
    bool is_latest;     /* No young collection has begun since it did. */
    bool by_request;    /* The last collection of any kind was a call of System.gc(). */
    bool for_metaspace; /* It sought room in a Metaspace that is at its limit. */
    /* If it is in progress: how long one takes on average, and the time between the end of the one
     * before and its start. If not: how long it took, and at least how long ago it ended. */
    uint64_t duration_ns, respite_ns;
};

/* Zeroed, it says that nothing is known. */
struct jvm_vitals {
    bool knows_uptime, knows_collections, knows_full_collections, knows_pauses, knows_errors;
    uint64_t uptime_ms;
    struct heap_use heap;
    uint64_t collections, full_collections;
    uint64_t pause_ms; /* In all collections that have ended. */
    struct full_collection last_full;
    uint64_t eden_capacity; /* 0 if unknown. */
    /* The OutOfMemoryErrors that the JVM itself has thrown. */
    uint64_t metaspace_errors, other_memory_errors;
};
