/* What a sleeping thread's stack says about its wait: whose lock it is, and whether anyone could
 * tell who must end it. */
#pragma once

#include "report/report.h"

/* "the JVM" or "libc" if the thread waits for a lock that one of those keeps for itself;
 * NULL for any other wait. */
const char *wait_runtime_of(const struct report *report, const struct report_thread *thread);

/* Whether the thread sleeps where the runtime does not decide how long it stays: in the program's
 * native code, in an exit handler, or in a write. */
bool thread_sleeps_outside_runtime(const struct report_thread *thread);

/* Whether the thread belongs to the JVM or to the class library's reference handling, and runs
 * none of the program's code. */
bool thread_is_service(const struct report *report, const struct report_thread *thread);

/* For a thread that waits, with no timeout, for something that has no known owner: a few words for
 * that thing, such as "Thread.join" or "StampedLock". They last as long as the report. NULL for all
 * other threads, and for those that only wait for work. */
const char *wait_unchecked(const struct report *report, const struct report_thread *thread);
