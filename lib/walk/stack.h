/* The physical frames of one thread: native ones by the unwinder, Java ones by the JVM's records.
 */
#pragma once

#include "hotspot/frame.h"
#include "native/unwinder.h"

struct stack_source {
    const struct target *target;
    const struct unwinder *unwinder; /* NULL in a survey. */
    struct jvm *jvm;                 /* NULL without one. */
    const struct thread *thread;
    const struct java_thread *java; /* NULL if the JVM does not know the thread. */
};

/* The outermost signal frame of a signal that ends a process. */
struct fault {
    int32_t signal, code; /* 0 if there is none. */
    uint64_t address;
    size_t frame; /* Of the frame that it interrupted. */
};

struct stack {
    frame_stack frames;
    const char *lost; /* Why frames are missing; NULL if none are. */
    struct fault fault;
};

/* Replaces the contents of `stack`, and reuses its storage. */
void stack_walk(const struct stack_source *source, struct stack *stack);
