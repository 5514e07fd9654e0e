/* One part of a Java heap, as `jcmd GC.heap_info` lists them. */
#pragma once

#include "base/vec.h"

struct heap_space {
    const char *name; /* "eden", "survivor" or "old" */
    uint64_t used, committed;
};

typedef VEC(struct heap_space) heap_space_list;
