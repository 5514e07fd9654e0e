/* The ptrace half of a freeze. */
#pragma once

#include "ptrace/alarm.h"
#include "ptrace/freeze.h"
#include "ptrace/sleepers.h"

#include <stdatomic.h>

#define WAKE_UP_DELAY (100 * NS_PER_MS)

struct stop_request {
    const struct proc *proc;
    struct freeze_options options;
    struct arena *arena;
    thread_list *threads;
    struct error *error;
    /* SIGSTOP cannot be blocked. This sends SIGCONT unless the tracer keeps putting it off. */
    struct alarm wake_up;
    struct sleepers sleepers;
    atomic_bool seizing;
    atomic_size_t reaped; /* Never less than those that are gone. */
};

/* In the time of `monotonic_ns`. */
struct stop_times {
    uint64_t began;      /* The first thread was told to stop. */
    uint64_t release_by; /* The last moment to let go and still keep the limit. */
};

/* Stops all threads, as `freeze_begin` describes; NULL on failure. They go on when the calling
 * thread exits. */
struct tracer *tracees_stop(struct stop_request *request, struct stop_times *times);
/* Stops, or leaves anew, those that `sleepers_confirm` found to have run, and any thread that they
 * have started. The request's threads are brought up to date. False, with its error set, if the
 * process is lost. */
bool tracees_stop_again(struct tracer *tracer);
/* Releases no thread. NULL is allowed. */
void tracees_free(struct tracer *tracer);

/* For another thread to call while that takes long. A thread in exec holds the lock that seizing
 * needs, and waits until we have collected the tracees that it has killed. */
void tracees_reap(struct stop_request *request);
