/* What the user asked of a capture. */
#pragma once

#include "io/progress.h"

struct capture_options {
    const char *prefix;
    bool everything; /* Ignore coredump_filter and MADV_DONTDUMP. */
    bool stacks_only;
    bool track_writes;
    bool compress;
    bool to_stdout;
    uint32_t max_pause_ms;           /* 0 for the default. */
    int32_t max_wait_ms;             /* For a full collection to end, as `pause_begin` takes it. */
    const struct progress *progress; /* May be NULL. Never called in the pause. */
};
