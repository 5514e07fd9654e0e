/* A running process as a target. Opening it stops nothing, and reading it faults nothing in. */
#pragma once

#include "live/pages.h"
#include "process/foreign_stack.h"
#include "process/target.h"

/* Its children are not counted. Its threads have ids, names and kernel stacks, but no registers.
 * Its memory is a cache, which shows each page as it was when first read. Release it with
 * `target_close`. NULL on failure. */
struct target *target_open_process(int32_t pid, struct error *error);
/* The same for a process that the kernel holds while it dumps core. It opens all that a capture
 * needs, as in proc/handles.h, and reads none of the process's memory or files, so it has no
 * modules until `process_discover_modules`. */
struct target *target_open_dying(int32_t pid, struct error *error);

/* These take only a target from one of those two, and their results live as long. */
bool process_is_dying(const struct target *target);
const struct proc *process_proc(const struct target *target);
const struct proc_facts *process_facts(const struct target *target);
const struct pagemap *process_pagemap(const struct target *target);
struct pages *process_pages(const struct target *target);

/* Finds the modules again, after `target->mappings` was replaced. */
void process_discover_modules(struct target *target);
/* Sets `target->footprint`. It takes a while, so call it just after a pause and never in one. */
void process_record_footprint(struct target *target);
/* After a pause, once `target->capture` is set: warns of memory that is stale or missing, and of
 * threads that ran or have no registers. `out_of_room` is set if our own memory ran short. */
void process_warn_of_gaps(struct target *target, bool out_of_room);

/* Adds the range from the thread's red zone to its start. On an alternate signal stack, that is the
 * handler's frames and then the interrupted ones. `target` is from `target_open_process`. */
void live_stack_find(const struct target *target, const struct thread *thread, range_set *out);
