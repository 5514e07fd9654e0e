/* What this process may use without harming its neighbours, from its cgroups (v1 or v2). */
#pragma once

#include "base/error.h"

/* For our buffers, and for the neighbours to grow in meanwhile. */
#define MEMORY_RESERVE (8 * MIB)

struct own_limits {
    uint64_t memory; /* Bytes left below the tightest limit; clean page cache counts as free. */
    unsigned cpus;   /* The affinity or the quota, rounded up. */
};

/* Reads them afresh from /proc and /sys/fs/cgroup. What cannot be read sets no limit. */
struct own_limits proc_own_limits(void);

/* Refuses work that would not leave a reserve of the headroom. */
bool proc_memory_suffices(uint64_t headroom, uint64_t needed, struct error *error);
