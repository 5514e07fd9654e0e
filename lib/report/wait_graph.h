/* Which thread waits for which, worked out from a report in linear time. */
#pragma once

#include "base/addrmap.h"
#include "report/report.h"

/* A thread and what it waits for. A mounted virtual thread stands for its carrier too. */
struct waiter {
    const struct report_thread *thread;
    const struct report_wait *wait;
    /* The next thread of its deadlock; else who holds the lock (of readers, one that is stuck if
     * any is), must end, or runs the task. NULL if unknown. */
    const struct report_thread *owner;
    uint64_t key;          /* Equal for the waiters of one thing. */
    const char *exhausted; /* See `wait_exhausted_pool`. */
    const char *runtime;   /* "the JVM" or "libc", for a mutex of their own; else NULL. */
    bool deadlocked;
};

typedef VEC(const struct waiter *) waiter_list;

/* The threads that wait for one kind of thing whose owner is not followed. */
struct unchecked_waits {
    const char *what;
    size_t count;
};

struct wait_graph {
    /* In each cycle a waiter's owner is the next waiter. */
    VEC(waiter_list) deadlocks;
    /* The waiters of each lock that has any, and of each other thing that has many; the longest
     * queue first. */
    VEC(waiter_list) contention;
    /* The pools whose queues hold tasks that are waited for, and whose workers are all stuck. */
    VEC(const struct report_pool *) starved;
    VEC(struct unchecked_waits) unchecked; /* The most frequent first. */
    /* Every kind of lock and every wait was followed, so that no cycle means no deadlock. */
    bool all_checked;

    /* Private. */
    struct wait_node *nodes;
    struct wait_node **by_thread; /* By its index; NULL if it has none. */
    struct addrmap owners;
};

/* Whether a lock's queue is more than links of a deadlock. */
static inline bool queue_is_contention(const waiter_list *queue)
{
    VEC_EACH (waiter, queue)
        if (!(*waiter)->deadlocked)
            return true;
    return false;
}

/* The thread that a queue of `contention` waits for, or NULL. */
const struct report_thread *queue_owner(const waiter_list *queue);

/* The report must outlive the graph. */
void wait_graph_build(struct wait_graph *graph, const struct report *report);
void wait_graph_free(struct wait_graph *graph);

/* NULL unless the thread's wait is news. Every wait for a lock is, except in passing for a mutex of
 * the runtime or for an idle pool's own lock. Another wait is news only as a part of a finding. */
const struct waiter *wait_graph_waiter(const struct wait_graph *graph,
                                       const struct report_thread *thread);
/* One waiter of each contended lock that the thread owns; NULL if it owns none. */
const waiter_list *wait_graph_held_by(const struct wait_graph *graph,
                                      const struct report_thread *thread);
