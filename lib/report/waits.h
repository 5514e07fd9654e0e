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

/* Whether any of its frames is of a function that begins with one of the NULL-terminated prefixes.
 */
bool thread_calls(const struct report_thread *thread, const char *const *prefixes);

/* Whether it is an idle worker of a known kind of pool, or a virtual thread that waits for I/O. */
bool thread_waits_for_work(const struct report_thread *thread);
/* Whether its pool has given it to a selector or an acceptor, or keeps it in reserve for those, so
 * that it takes no task from the queue. */
bool thread_is_lent_by_pool(const struct report_thread *thread);
/* Whether the pool has every worker that it will start for the tasks now in its queue. */
static inline bool pool_is_full(const struct report_pool *pool)
{
    return pool->expected && pool->size >= pool->expected;
}

/* For a WAIT_OWNERLESS: the name of the pool that has no connection or other object to lend to the
 * thread, such as "HikariCP connection pool"; or NULL. */
const char *wait_exhausted_pool(const struct report_thread *thread);
/* For a WAIT_OWNERLESS: whether the thread seems to need the object for work that it has begun. */
bool wait_holds_up_work(const struct report_thread *thread);
/* "CountDownLatch" of "java.util.concurrent.CountDownLatch$Sync". Other classes keep their names.
 */
const char *wait_object_name(const char *class_name);
/* What a parked or waiting thread waits for, if its frames tell: "Thread.join", "Semaphore". */
const char *wait_name_in_frames(const struct report_thread *thread);

/* For a thread that waits, with no timeout, for something that has no known owner: a few words for
 * that thing, such as "Thread.join" or "StampedLock". They last as long as the report. NULL for all
 * other threads, and for those that only wait for work. */
const char *wait_unchecked(const struct report *report, const struct report_thread *thread);
