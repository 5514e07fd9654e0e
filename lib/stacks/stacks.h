/* From a target to a report: every thread's mixed stack, its locks, and the crash if any. */
#pragma once

#include "hotspot/vm/tables.h"
#include "process/unwinder.h"
#include "report/report.h"
#include "stacks/trail.h"

/* Fills an empty report. It keeps nothing between calls, and reads only through `target->memory`.
 *
 * Returns how many frames it has to store. `tables` is NULL for a process with no JVM.
 *
 * Without an `unwinder` this is a survey: the report can only be freed, but the walk reads at least
 * every byte outside the stacks and the modules' unwind data that a full walk would read. Threads
 * without registers are surveyed as far as the JVM's own records go. */
size_t stacks_analyse(const struct target *target, const struct vm_tables *tables,
                      const struct unwinder *unwinder, struct report *report);
/* A survey that keeps a `trail`, or follows it, unless that is NULL. Its memory must come from
 * `trail_memory`. `with_values` is for a walk by the next function. */
size_t stacks_survey(const struct target *target, const struct vm_tables *tables, bool with_values,
                     struct trail *trail, struct report *report);
/* As `stacks_analyse`, and gives each Java frame its values. These are the process's own data, so
 * what this reads must never be recorded for a small core or a pack. */
size_t stacks_analyse_with_values(const struct target *target, const struct vm_tables *tables,
                                  const struct unwinder *unwinder, struct report *report);
