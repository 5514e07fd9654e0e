#include "report/wait_graph.h"

#include "base/intern.h"
#include "report/waits.h"

struct node {
    struct waiter waiter;
    size_t visit; /* Which search for a cycle reached it first; 0 if none has. */
};

typedef VEC(struct node *) node_list;

static const struct report_thread *principal(const struct report_thread *thread)
{
    return thread ? thread_running_on(thread) : NULL;
}

static struct node *node_of(const struct wait_graph *graph, const struct report_thread *thread)
{
    return addrmap_find(&graph->waiters, (uintptr_t)principal(thread));
}

const struct waiter *wait_graph_waiter(const struct wait_graph *graph,
                                       const struct report_thread *thread)
{
    const struct node *node = node_of(graph, thread);
    return node ? &node->waiter : NULL;
}

const waiter_list *wait_graph_held_by(const struct wait_graph *graph,
                                      const struct report_thread *thread)
{
    return addrmap_find(&graph->owners, (uintptr_t)thread);
}

/* The JVM and libc take their own mutexes all the time, as in every collection, and soon release
 * them. Such a wait is news only if the chain of owners leads out of the runtime, or never ends. */
static bool is_passing(const struct report *report, const struct report_thread *thread)
{
    enum { MAX_CHAIN = 16 };
    for (unsigned i = 0; i < MAX_CHAIN && wait_runtime_of(report, thread); i++) {
        thread = principal(thread->wait.owner);
        if (!thread)
            return true;
        if (thread->wait.kind == WAIT_NONE)
            return !thread_sleeps_outside_runtime(thread);
    }
    return false;
}

static void collect_waiters(struct wait_graph *graph, const struct report *report, node_list *nodes)
{
    VEC_EACH (each, &report->threads) {
        const struct report_wait *wait = &(*each)->wait;
        const struct report_thread *thread = principal(*each), *owner = principal(wait->owner);
        /* A monitor is reentrant: its owner has just got it, and has yet to record so. */
        if (wait->kind == WAIT_NONE || (wait->kind == WAIT_MONITOR && owner == thread) ||
            node_of(graph, thread) || is_passing(report, thread))
            continue;
        struct node *node = addrmap_add(&graph->waiters, (uintptr_t)thread, sizeof *node);
        node->waiter = (struct waiter){.thread = thread,
                                       .wait = wait,
                                       .owner = owner,
                                       .runtime = wait_runtime_of(report, thread)};
        VEC_PUSH(nodes, node);
    }
}

/* The waiter that this one depends on for ever. */
static struct node *blocker_of(const struct wait_graph *graph, const struct node *node)
{
    return node->waiter.wait->timed ? NULL : node_of(graph, node->waiter.owner);
}

static void add_deadlock(struct wait_graph *graph, struct node *first)
{
    waiter_list cycle = {0};
    for (struct node *node = first; !node->waiter.deadlocked; node = blocker_of(graph, node)) {
        node->waiter.deadlocked = true;
        VEC_PUSH(&cycle, &node->waiter);
    }
    VEC_PUSH(&graph->deadlocks, cycle);
}

/* A thread waits for one lock, so a path that meets itself is a cycle and no node is seen twice. */
static void find_deadlocks(struct wait_graph *graph, const node_list *nodes)
{
    for (size_t visit = 1; visit <= nodes->count; visit++) {
        struct node *node = nodes->items[visit - 1];
        for (; node && !node->visit; node = blocker_of(graph, node))
            node->visit = visit;
        if (node && node->visit == visit)
            add_deadlock(graph, node);
    }
}

static int longest_queue_first(const void *left, const void *right)
{
    const waiter_list *a = left, *b = right;
    if (a->count != b->count)
        return compare_u64(b->count, a->count);
    return compare_u64(a->items[0]->wait->lock.address, b->items[0]->wait->lock.address);
}

static void add_held_lock(struct wait_graph *graph, const struct waiter *waiter)
{
    waiter_list *held = addrmap_find(&graph->owners, (uintptr_t)waiter->owner);
    if (!held)
        held = addrmap_add(&graph->owners, (uintptr_t)waiter->owner, sizeof *held);
    VEC_PUSH(held, waiter);
}

static void find_contention(struct wait_graph *graph, const node_list *nodes)
{
    struct addrmap queues = {0};
    VEC_EACH (node, nodes) {
        const struct waiter *waiter = &(*node)->waiter;
        const struct report_wait *wait = waiter->wait;
        const uint64_t lock = wait->monitor ? wait->monitor : wait->lock.address;
        const uint64_t key = lock ? lock : ~(uint64_t)(uintptr_t)waiter;
        size_t *index = addrmap_find(&queues, key);
        if (!index) {
            index = addrmap_add(&queues, key, sizeof *index);
            *index = graph->contention.count;
            VEC_PUSH(&graph->contention, (waiter_list){0});
        }
        VEC_PUSH(&graph->contention.items[*index], waiter);
    }
    addrmap_free(&queues);
    VEC_SORT(&graph->contention, longest_queue_first);
    VEC_EACH (queue, &graph->contention)
        if (queue->items[0]->owner)
            add_held_lock(graph, queue->items[0]);
}

static int most_frequent_first(const void *left, const void *right)
{
    const struct unchecked_waits *a = left, *b = right;
    return a->count != b->count ? compare_u64(b->count, a->count) : strcmp(a->what, b->what);
}

static void count_unchecked(struct wait_graph *graph, const struct report *report)
{
    struct intern kinds = {0};
    VEC_EACH (thread, &report->threads) {
        const char *what = wait_unchecked(report, *thread);
        if (!what)
            continue;
        const uint32_t kind = intern_add(&kinds, what, strlen(what));
        if (kind >= graph->unchecked.count)
            VEC_PUSH(&graph->unchecked, (struct unchecked_waits){what, 0});
        graph->unchecked.items[kind].count++;
    }
    intern_free(&kinds);
    VEC_SORT(&graph->unchecked, most_frequent_first);
    const struct report_jvm *jvm = &report->jvm;
    graph->all_checked =
        !graph->unchecked.count && !report->diagnostics.incomplete && report->mutexes_checked &&
        (!jvm->present ||
         (jvm->monitors_checked && jvm->synchronizers_checked && !jvm->threads_unlisted));
}

void wait_graph_build(struct wait_graph *graph, const struct report *report)
{
    *graph = (struct wait_graph){0};
    node_list nodes = {0};
    collect_waiters(graph, report, &nodes);
    find_deadlocks(graph, &nodes);
    find_contention(graph, &nodes);
    VEC_FREE(&nodes);
    count_unchecked(graph, report);
}

void wait_graph_free(struct wait_graph *graph)
{
    VEC_EACH (cycle, &graph->deadlocks)
        VEC_FREE(cycle);
    VEC_EACH (queue, &graph->contention) {
        waiter_list *held = addrmap_find(&graph->owners, (uintptr_t)queue->items[0]->owner);
        if (held)
            VEC_FREE(held);
        VEC_FREE(queue);
    }
    VEC_FREE(&graph->deadlocks);
    VEC_FREE(&graph->contention);
    VEC_FREE(&graph->unchecked);
    addrmap_free(&graph->waiters);
    addrmap_free(&graph->owners);
}
