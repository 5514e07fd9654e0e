/* The ptrace half of a freeze. Only the tracer thread may call this. */
#pragma once

#include "proc/freeze.h"

struct stop_request {
    const struct proc *proc;
    struct freeze_options options;
    struct arena *arena;
    thread_list *threads;
    struct error *error;
};

/* In the time of `monotonic_ns`. */
struct stop_times {
    uint64_t began;      /* The first thread was told to stop. */
    uint64_t release_by; /* The last moment to let go and still keep the limit. */
};

/* Stops all threads, as `freeze_begin` describes. They go on when the calling thread exits. */
bool tracees_stop(const struct stop_request *request, struct stop_times *times);

/* Whether a register set holds vector or floating-point registers, where copied data lingers. */
bool regset_is_vector(uint32_t type);
