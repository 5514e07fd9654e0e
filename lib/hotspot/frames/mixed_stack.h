/* The physical frames of one thread, in which native frames alternate with runs of Java frames.
 * The unwinder steps through the first, and HotSpot's own records through the second. */
#pragma once

#include "hotspot/frames/frame.h"
#include "process/unwinder.h"

/* The numbers of signals are the same on every supported CPU. */
#include <signal.h>

struct stack_source {
    const struct target *target;
    const struct unwinder *unwinder; /* NULL in snapcore, which only notes what is read. */
    struct jvm *jvm;                 /* NULL without one. */
    const struct thread *thread;
    const struct java_thread *java; /* NULL if the JVM does not know the thread. */
};

/* Whether the CPU raises this signal, with an address. */
static inline bool signal_is_fault(int32_t signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE;
}

/* Whether a handler that runs for this signal may be reporting a crash. */
static inline bool signal_is_fatal(int32_t signal)
{
    return signal_is_fault(signal) || signal == SIGABRT;
}

struct stack {
    frame_stack frames;
    const char *lost;      /* Why frames are missing; NULL if none are. */
    size_t handler_frames; /* Those inside the outermost handler of a signal that ends a process. */
};

/* Replaces the contents of `stack`, which starts zeroed, and reuses its storage. The caller frees
 * `frames`. It cannot fail: where frames are missing, it sets `lost` and goes on at the next
 * anchor. */
void stack_walk(const struct stack_source *source, struct stack *stack);
