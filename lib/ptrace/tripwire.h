/* Stops a traced thread when its system call returns, without interrupting the call.
 *
 * It is a hardware breakpoint on the instruction after the call, from perf_event_open, which sends
 * the thread a signal that the process ignores. A traced thread stops for such a signal as for any
 * other. The breakpoint belongs to our descriptor, so it goes when we die, and the signal is
 * discarded when the thread is released. Nothing is written into the process. */
#pragma once

#include "proc/proc.h"

struct tripwire {
    int fd;      /* Negative if there is none. */
    uint64_t pc; /* Where it was asked for, even in vain; or 0. */
    bool stops; /* Else the thread blocks every signal that would do, and trips are only counted. */
};

#define NO_TRIPWIRE ((struct tripwire){.fd = -1})

/* Replaces `wire` with one that does nothing yet. False if the kernel or the CPU refuses. The first
 * call takes about 10 ms, so make it before the pause. */
bool tripwire_lay(struct tripwire *wire, const struct proc *proc, int32_t tid, uint64_t pc);
/* Makes it live. False if there is none. */
bool tripwire_arm(const struct tripwire *wire);
/* How often the thread has reached it since it was armed. */
uint64_t tripwire_trips(const struct tripwire *wire);
void tripwire_remove(struct tripwire *wire);
