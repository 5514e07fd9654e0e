/* Whether a thread crashed, of what, and with which last words. It is a part of the stacks
 * analysis, so what it reads goes into small cores and packs; the events are apart for that reason.
 */
#pragma once

#include "hotspot/frames/mixed_stack.h"
#include "report/report.h"

/* The thread that is writing the JVM's crash log, or else the one that took the signal which ended
 * the process; or NULL. `jvm` may be NULL, here and below. */
const struct thread *crash_find_thread(const struct target *target, struct jvm *jvm);
/* Whether the stack shows the JVM's error handler, for a libjvm whose variables are not known. */
bool crash_shows_in(const struct stack_source *source, const struct stack *stack,
                    struct report *report);

/* Fills `report->crash` but for the thread and the frame, and returns the index of the physical
 * frame that the first signal interrupted. A survey reads ahead for each signal that it may be. */
size_t crash_describe(const struct stack_source *source, const struct stack *stack,
                      struct report *report);
/* Once all stacks are described: moves the crash's frame past the code that only reports it, and
 * names the JVM's own threads. A signal that turns out to have been sent leaves no crashed thread.
 * `has_frames` is false in a survey. */
void crash_finish(const struct target *target, struct jvm *jvm, bool has_frames,
                  struct report *report);

/* Adds the JVM's event logs to the report of a crash. They quote the program's exceptions, so no
 * small core has them. `tables` may be NULL. */
void crash_read_events(const struct target *target, const struct vm_tables *tables,
                       struct report *report);
