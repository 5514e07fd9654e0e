/* Whether a thread crashed, and of what. */
#pragma once

#include "hotspot/frames/mixed_stack.h"
#include "report/report.h"

/* Whether this is the thread that ended the process, or that is writing the JVM's crash log. */
bool crash_is_in(const struct stack_source *source, const struct stack *stack,
                 struct report *report);

/* Fills all but the thread and the frame. Returns the index of the faulting physical frame. */
size_t crash_describe(const struct stack_source *source, const struct stack *stack,
                      struct report_crash *out);
