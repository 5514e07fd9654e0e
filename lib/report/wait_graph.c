#include "report/wait_graph.h"

#include "base/intern.h"
#include "report/waits.h"

/* How many threads must wait for one thing that is no lock, for that to be contention. */
enum { MIN_CROWD = 3 };

struct wait_node {
    struct waiter waiter;
    bool is_news;
    bool may_crowd;
    bool stuck; /* See `find_starved_pools`. */
    /* Of the search for cycles. */
    bool visited;
    uint32_t depth; /* From 1 while it is on the path. */
    uint32_t next_edge;
};

typedef VEC(struct wait_node *) node_list;

static const struct report_thread *principal(const struct report_thread *thread)
{
    return thread ? thread_running_on(thread) : NULL;
}

static struct wait_node *node_of(const struct wait_graph *graph, const struct report_thread *thread)
{
    return thread ? graph->by_thread[thread_running_on(thread)->index] : NULL;
}

const struct waiter *wait_graph_waiter(const struct wait_graph *graph,
                                       const struct report_thread *thread)
{
    const struct wait_node *node = node_of(graph, thread);
    return node && node->is_news ? &node->waiter : NULL;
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
        if (!wait_is_for_lock(&thread->wait))
            return !thread_sleeps_outside_runtime(thread);
    }
    return false;
}

/* Idle workers take turns at their queue's lock. */
static bool is_routine(const struct report *report, const struct report_thread *thread)
{
    const struct report_wait *wait = &thread->wait;
    return is_passing(report, thread) ||
           ((!wait->owner || !wait->owner->in_system_call || thread_waits_for_work(wait->owner)) &&
            thread_waits_for_work(thread));
}

/* Each waiter of a fair Tomcat JDBC pool has a latch of its own. */
static uint64_t key_of(const struct waiter *waiter)
{
    const struct report_wait *wait = waiter->wait;
    if (waiter->exhausted && wait->lock.class_name && strstr(wait->lock.class_name, "Latch"))
        return ~(uint64_t)(uintptr_t)waiter->exhausted;
    /* The low bit keeps those that wait on a monitor apart from those that wait to enter it. */
    const uint64_t key = wait->shared_key ?: wait->monitor ?: wait->lock.address;
    return key ? key | !wait_is_for_lock(wait) : ~(uint64_t)(uintptr_t)waiter;
}

static void collect_waiters(struct wait_graph *graph, const struct report *report, node_list *nodes)
{
    /* The part of these that is never touched takes no memory. */
    graph->nodes = xcalloc(report->threads.count + 1, sizeof *graph->nodes);
    graph->by_thread = xcalloc(report->threads.count + 1, sizeof *graph->by_thread);
    VEC_EACH (each, &report->threads) {
        const struct report_wait *wait = &(*each)->wait;
        const struct report_thread *thread = principal(*each), *owner = principal(wait->owner);
        /* A monitor is reentrant: its owner has just got it, and has yet to record so. */
        if (wait->kind == WAIT_NONE || (wait->kind == WAIT_MONITOR && owner == thread) ||
            node_of(graph, thread))
            continue;
        const bool ownerless = wait->kind == WAIT_OWNERLESS, for_lock = wait_is_for_lock(wait);
        const char *exhausted = ownerless ? wait_exhausted_pool(thread) : NULL;
        const bool may_crowd = !for_lock && (!ownerless || exhausted || wait_holds_up_work(thread));
        if (ownerless && !owner && !may_crowd)
            continue;
        struct wait_node *node = &graph->nodes[nodes->count];
        node->waiter = (struct waiter){.thread = thread,
                                       .wait = wait,
                                       .owner = ownerless ? NULL : owner,
                                       .exhausted = exhausted,
                                       .runtime = wait_runtime_of(report, thread)};
        node->waiter.key = key_of(&node->waiter);
        node->is_news = for_lock && !is_routine(report, thread);
        node->may_crowd = may_crowd;
        VEC_PUSH(nodes, node);
        graph->by_thread[thread->index] = node;
    }
}

/* One of the threads that must each act before this wait can end; NULL past the last. A timeout
 * ends a wait for a condition, but not the need for its lock. */
static const struct report_thread *edge(const struct report_wait *wait, size_t index)
{
    if (wait->timed && wait->kind != WAIT_OWNERLESS)
        return NULL;
    if (wait->readers && !wait->shared)
        return index < wait->readers->count ? wait->readers->threads[index] : NULL;
    return index ? NULL : wait->owner ?: wait->behind;
}

/* The path from `first` on is a cycle. One that shares a thread with an earlier one is not told. */
static void add_deadlock(struct wait_graph *graph, const node_list *path, size_t first)
{
    for (size_t i = path->count; i-- > first;)
        if (path->items[i]->waiter.deadlocked)
            return;
    waiter_list cycle = {0};
    for (size_t i = first; i < path->count; i++) {
        struct wait_node *node = path->items[i];
        node->waiter.owner = path->items[i + 1 < path->count ? i + 1 : first]->waiter.thread;
        node->waiter.deadlocked = node->is_news = true;
        VEC_PUSH(&cycle, &node->waiter);
    }
    VEC_PUSH(&graph->deadlocks, cycle);
}

/* A depth-first search. A thread needs all of its edges, so every cycle is a deadlock. */
static void find_deadlocks(struct wait_graph *graph, const node_list *nodes)
{
    node_list path = {0};
    VEC_EACH (root, nodes) {
        struct wait_node *next = *root;
        do {
            if (next && next->depth) {
                add_deadlock(graph, &path, next->depth - 1);
            } else if (next && !next->visited) {
                VEC_PUSH(&path, next);
                next->visited = true;
                next->depth = (uint32_t)path.count;
            }
            struct wait_node *last = path.count ? *VEC_LAST(&path) : NULL;
            const struct report_thread *needed =
                last ? edge(last->waiter.wait, last->next_edge++) : NULL;
            next = needed ? node_of(graph, needed) : NULL;
            if (last && !needed) {
                last->depth = 0;
                path.count--;
            }
        } while (path.count);
    }
    VEC_FREE(&path);
}

static bool is_stuck(const struct wait_graph *graph, const struct report_thread *thread)
{
    const struct wait_node *node = node_of(graph, thread);
    return node && node->stuck;
}

static bool stays_stuck(const struct wait_graph *graph, const struct report_wait *wait,
                        const bool *pool_works)
{
    const struct report_thread *needed;
    for (size_t i = 0; (needed = edge(wait, i)); i++)
        if (is_stuck(graph, needed))
            return true;
    return wait->pool && !pool_works[wait->pool->index];
}

/* Begins with every waiter as stuck, and frees those that need only threads and pools that are not,
 * until nothing changes. False if that takes longer than any real chain of waits. */
static bool settle_stuck(const struct wait_graph *graph, const struct report *report,
                         const node_list *nodes, bool *pool_works)
{
    enum { MAX_ROUNDS = 32 };
    VEC_EACH (node, nodes)
        (*node)->stuck = true;
    VEC_EACH (pool, &report->pools)
        pool_works[(*pool)->index] = !pool_is_full(*pool);
    bool changed = true;
    for (unsigned round = 0; changed && round < MAX_ROUNDS; round++) {
        changed = false;
        VEC_EACH (thread, &report->threads)
            if ((*thread)->pool && !pool_works[(*thread)->pool->index] && !is_stuck(graph, *thread))
                pool_works[(*thread)->pool->index] = !thread_is_lent_by_pool(*thread);
        VEC_EACH (node, nodes)
            if ((*node)->stuck && !stays_stuck(graph, (*node)->waiter.wait, pool_works)) {
                (*node)->stuck = false;
                changed = true;
            }
    }
    return !changed;
}

/* A queued task needs any one worker, so a pool is starved only if all of them are stuck. */
static void find_starved_pools(struct wait_graph *graph, const struct report *report,
                               const node_list *nodes)
{
    bool awaited = false;
    VEC_EACH (node, nodes)
        awaited |= (*node)->waiter.wait->pool != NULL;
    AUTO_FREE bool *pool_works = xcalloc(report->pools.count, sizeof *pool_works);
    AUTO_FREE bool *starved = xcalloc(report->pools.count, sizeof *starved);
    if (!awaited || !settle_stuck(graph, report, nodes, pool_works))
        return;
    VEC_EACH (node, nodes) {
        const struct report_pool *pool = (*node)->waiter.wait->pool;
        if (!pool || pool_works[pool->index])
            continue;
        if (!starved[pool->index])
            VEC_PUSH(&graph->starved, pool);
        starved[pool->index] = (*node)->is_news = true;
        (*node)->may_crowd = false;
    }
    VEC_EACH (node, nodes) {
        const struct report_pool *pool = (*node)->waiter.thread->pool;
        (*node)->is_news |= pool && starved[pool->index] && (*node)->stuck;
    }
}

/* Of several readers, one that waits itself is the likeliest to keep the lock long. */
static void choose_readers(const struct wait_graph *graph, const node_list *nodes)
{
    const struct report_readers *known = NULL;
    const struct report_thread *chosen = NULL;
    VEC_EACH (node, nodes) {
        const struct report_readers *readers = (*node)->waiter.wait->readers;
        if (!readers || (*node)->waiter.deadlocked)
            continue;
        for (size_t i = 0, best = 0; readers != known && i < readers->count; i++) {
            const struct waiter *waiter = wait_graph_waiter(graph, readers->threads[i]);
            const size_t rank =
                waiter ? 3U + waiter->deadlocked : 1U + readers->threads[i]->in_system_call;
            chosen = rank > best ? readers->threads[i] : chosen;
            best = MAX(best, rank);
        }
        known = readers;
        (*node)->waiter.owner = chosen;
    }
}

static int longest_queue_first(const void *left, const void *right)
{
    const waiter_list *a = left, *b = right;
    if (a->count != b->count)
        return compare_u64(b->count, a->count);
    return compare_u64(a->items[0]->wait->lock.address, b->items[0]->wait->lock.address)
               ?: compare_u64((uintptr_t)a->items[0], (uintptr_t)b->items[0]);
}

const struct report_thread *queue_owner(const waiter_list *queue)
{
    VEC_EACH (waiter, queue)
        if (!(*waiter)->deadlocked || !(*waiter)->wait->behind)
            return (*waiter)->wait->kind == WAIT_OWNERLESS ? NULL : (*waiter)->owner;
    return NULL;
}

static void add_held_lock(struct wait_graph *graph, const waiter_list *queue)
{
    const struct report_thread *owner = queue_owner(queue);
    if (!owner || !wait_is_for_lock(queue->items[0]->wait))
        return;
    waiter_list *held = addrmap_find(&graph->owners, (uintptr_t)owner);
    if (!held)
        held = addrmap_add(&graph->owners, (uintptr_t)owner, sizeof *held);
    VEC_PUSH(held, queue->items[0]);
}

/* What an owner waits for in its turn explains the wait for it. */
static void follow_owners(const struct wait_graph *graph, const struct report_thread *owner)
{
    for (struct wait_node *node; (node = node_of(graph, owner)) && !node->is_news &&
                                 node->waiter.owner && !wait_is_for_lock(node->waiter.wait);
         owner = node->waiter.owner)
        node->is_news = true;
}

struct queued {
    uint64_t key;
    uint64_t place; /* Of its node. */
};

/* The waiters of one thing. */
static void add_if_contended(struct wait_graph *graph, struct queued *first, size_t count)
{
    size_t weight = 0;
    for (size_t i = 0; i < count; i++) {
        const struct wait_node *node = &graph->nodes[first[i].place];
        /* A borrower with a timeout may only be waiting while its pool opens a connection. */
        const bool is_enough =
            node->may_crowd ? node->waiter.exhausted && !node->waiter.wait->timed : node->is_news;
        weight += is_enough ? MIN_CROWD : node->may_crowd;
    }
    if (weight < MIN_CROWD)
        return;
    sort_by_key(first, count, sizeof *first, offsetof(struct queued, place));
    waiter_list queue = {0};
    for (size_t i = 0; i < count; i++) {
        struct wait_node *node = &graph->nodes[first[i].place];
        node->is_news = true;
        VEC_PUSH(&queue, &node->waiter);
    }
    VEC_PUSH(&graph->contention, queue);
}

static void find_contention(struct wait_graph *graph, const node_list *nodes)
{
    AUTO_VEC VEC(struct queued) all = {0};
    VEC_EACH (node, nodes)
        if ((*node)->may_crowd || wait_is_for_lock((*node)->waiter.wait))
            VEC_PUSH(&all, (struct queued){(*node)->waiter.key, (uint64_t)(*node - graph->nodes)});
    VEC_SORT_BY(&all, key);
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && all.items[end].key == all.items[first].key)
            end++;
        add_if_contended(graph, all.items + first, end - first);
    }
    VEC_SORT(&graph->contention, longest_queue_first);
    VEC_EACH (queue, &graph->contention) {
        add_held_lock(graph, queue);
        follow_owners(graph, queue_owner(queue));
    }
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
    find_starved_pools(graph, report, &nodes);
    choose_readers(graph, &nodes);
    find_contention(graph, &nodes);
    VEC_FREE(&nodes);
    count_unchecked(graph, report);
}

void wait_graph_free(struct wait_graph *graph)
{
    VEC_EACH (cycle, &graph->deadlocks)
        VEC_FREE(cycle);
    VEC_EACH (queue, &graph->contention) {
        waiter_list *held = addrmap_find(&graph->owners, (uintptr_t)queue_owner(queue));
        if (held)
            VEC_FREE(held);
        VEC_FREE(queue);
    }
    VEC_FREE(&graph->deadlocks);
    VEC_FREE(&graph->contention);
    VEC_FREE(&graph->starved);
    VEC_FREE(&graph->unchecked);
    free(graph->nodes);
    free(graph->by_thread);
    addrmap_free(&graph->owners);
}
