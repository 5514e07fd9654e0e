/* Fills in the activity of a running process, before and after a pause but never during one. */
#pragma once

#include "process/target.h"

enum { DEFAULT_WATCH_MS = 1500, NO_WATCH = -1 };

/* Reads each thread's CPU time and start. That is all that a dying process gets. */
void observe_before_pause(struct target *target);

/* Call it as soon as the pause has ended. It brings the times up to date, and finds the peers of
 * the threads that were blocked on sockets. */
void observe_after_pause(struct target *target, uint64_t pause_ns);

/* Then watches the threads that were busy, until each has rested or is shown to burn CPU, but for
 * no longer than `limit_ms`, which is 0 for the default, or NO_WATCH. It returns at once if none
 * was. */
void observe_busy_threads(struct target *target, int32_t limit_ms);
