/* Which thread waits for which, worked out from a report in linear time. */
#pragma once

#include "base/addrmap.h"
#include "report/report.h"

/* A thread and the lock that it waits for. A mounted virtual thread stands for its carrier too. */
struct waiter {
    const struct report_thread *thread;
    const struct report_wait *wait;
    const struct report_thread *owner; /* NULL if unknown. */
    const char *runtime; /* "the JVM" or "libc", for a mutex of their own; else NULL. */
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
    /* The waiters of each lock that has any, the longest queue first. */
    VEC(waiter_list) contention;
    VEC(struct unchecked_waits) unchecked; /* The most frequent first. */
    /* Every kind of lock and every wait was followed, so that no cycle means no deadlock. */
    bool all_checked;

    struct addrmap waiters, owners; /* Private. */
};

/* Whether a lock's queue is more than a link of a deadlock. */
static inline bool queue_is_contention(const waiter_list *queue)
{
    return queue->count > 1 || !queue->items[0]->deadlocked;
}

/* The report must outlive the graph. */
void wait_graph_build(struct wait_graph *graph, const struct report *report);
void wait_graph_free(struct wait_graph *graph);

/* NULL if the thread waits for no lock, or only in passing for a mutex of the runtime. */
const struct waiter *wait_graph_waiter(const struct wait_graph *graph,
                                       const struct report_thread *thread);
/* One waiter of each contended lock that the thread owns; NULL if it owns none. */
const waiter_list *wait_graph_held_by(const struct wait_graph *graph,
                                      const struct report_thread *thread);
