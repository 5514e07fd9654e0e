/* Whether a thread crashed, and of what. */
#pragma once

#include "report/report.h"
#include "walk/stack.h"

/* Whether a handler that runs for this signal may be reporting a crash. */
bool crash_is_fatal_signal(int32_t signal);

/* Whether this is the thread that ended the process, or that is writing the JVM's crash log. */
bool crash_is_in(const struct stack_source *source, const struct stack *stack,
                 struct report *report);

/* Fills all but the thread and the frame. Returns the index of the faulting physical frame. */
size_t crash_describe(const struct stack_source *source, const struct stack *stack,
                      struct report_crash *out);
