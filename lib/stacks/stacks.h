/* From a target to a report: every thread's mixed stack, its locks, and the crash if any. */
#pragma once

#include "hotspot/vm/tables.h"
#include "process/unwinder.h"
#include "report/view.h"
#include "stacks/trail.h"

/* Fills an empty report. It keeps nothing between calls, and reads only through `target->memory`.
 * `tables` is NULL for a process with no JVM. */
void stacks_analyse(const struct target *target, const struct vm_tables *tables,
                    const struct unwinder *unwinder, struct report *report);
/* As `stacks_analyse`, and gives values to the Java frames of the threads that `chosen` selects.
 * These are the process's own data, so what this reads must never be recorded for a small core or a
 * pack. */
void stacks_analyse_with_values(const struct target *target, const struct vm_tables *tables,
                                const struct unwinder *unwinder, const struct view_filter *chosen,
                                struct report *report);

struct survey {
    const struct view_filter *values_of; /* As `stacks_analyse_with_values` will get it, or NULL. */
    bool keeps_threads;  /* Else an unmounted thread takes no memory once it has been read. */
    struct trail *trail; /* To keep or follow, or NULL. The memory must come from `trail_memory`.
                            Not with `keeps_threads`. */
};

struct survey_result {
    size_t threads, frames; /* That a report would store, of those that were visited. */
    bool fell_short;        /* It must be repeated with `keeps_threads`. */
};

/* Reads at least every byte outside the stacks and the modules' unwind data that a full walk would
 * read. Threads without registers are surveyed as far as the JVM's own records go. */
struct survey_result stacks_survey(const struct target *target, const struct vm_tables *tables,
                                   const struct survey *survey);
