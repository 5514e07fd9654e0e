/* Choosing the instant of a capture, and holding the process at it.
 *
 * While a full collection slides objects, references lead to where their objects are not yet, so
 * names, locks, virtual threads and the heap cannot be read. A JVM that is short of memory spends
 * most of its time there. So a pause waits, with the process running, for the collection to end. */
#pragma once

#include "hotspot/vm/tables.h"
#include "ptrace/freeze.h"

enum { DEFAULT_MAX_WAIT_MS = 10000, NO_WAIT = -1 };

struct pause {
    struct freeze *freeze; /* NULL for a dying process, which the kernel holds. */
    uint64_t missed_ns;    /* The stops that found the next collection begun. */
};

/* Stops a process from `target_open_process`, as `freeze_begin` does, and gives its threads their
 * registers. It waits at most `max_wait_ms`, which is 0 for the default, or NO_WAIT, and only while
 * the process is at work. If the wait was in vain, the target's diagnostics say so. `tables` is
 * NULL without a JVM. After a failure the process is running, and there is nothing to end. */
bool pause_begin(struct pause *pause, struct target *target, const struct vm_tables *tables,
                 struct freeze_options options, int32_t max_wait_ms, struct error *error);

/* Releases the process. Returns the length of all its stops together, in nanoseconds. */
uint64_t pause_end(struct pause *pause);
