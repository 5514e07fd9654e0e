/* The ptrace half of a freeze. Only the tracer thread may call this. */
#pragma once

#include "proc/alarm.h"
#include "proc/freeze.h"

#define WAKE_UP_DELAY (100 * NS_PER_MS)

struct stop_request {
    const struct proc *proc;
    struct freeze_options options;
    struct arena *arena;
    thread_list *threads;
    struct error *error;
    /* SIGSTOP cannot be blocked. This sends SIGCONT unless the tracer keeps putting it off. */
    struct alarm wake_up;
};

/* In the time of `monotonic_ns`. */
struct stop_times {
    uint64_t began;      /* The first thread was told to stop. */
    uint64_t release_by; /* The last moment to let go and still keep the limit. */
};

/* Stops all threads, as `freeze_begin` describes. They go on when the calling thread exits. */
bool tracees_stop(const struct stop_request *request, struct stop_times *times);
