/* The frames that any number of unmounted virtual threads have in common, stored once. */
#pragma once

#include "report/idle.h"

struct shared_stack {
    size_t number; /* Below the report's `shared_stack_count`. */
    struct source_frame *frames;
    size_t frame_count;

    /* What the functions of these names say of each of its threads. */
    bool waits_for_work, holds_up_work;
    const char *exhausted_pool;
    enum idleness idleness;
    const char *java_wait_name;
};

/* Adds the frames, which must live in the report's arena and never change again. */
const struct shared_stack *shared_stack_add(struct report *report, struct source_frame *frames,
                                            size_t count);
/* Makes them the thread's frames. */
void shared_stack_give(const struct shared_stack *stack, struct report_thread *thread);
