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
    int32_t watch_ms;      /* As `observe_busy_threads` takes it. */
    uint32_t number;       /* In a series, from 1; it goes into the names. Else 0. */
    bool more_follow;      /* The next capture continues the archive on standard output. */
    uint32_t max_pause_ms; /* 0 for the default. */
    int32_t max_wait_ms;   /* For a full collection to end, as `pause_begin` takes it. */
    const struct progress *progress; /* May be NULL. Never called in the pause. */
};
