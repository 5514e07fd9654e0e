/* Whom a thread waits for when it joins another or asks a future for its result: that thread, the
 * one that runs the future's task, or the pool in whose queue the task still is. */
#include "stacks/thread_reader.h"

/* The objects and array slots of queues that are read in all, since this runs in the pause. */
enum { MAX_STEPS = 1 << 16, STEPS_OF_OBJECT = 8, MAX_DEPTH = 16 };
enum { FUTURE_NEW = 0 };

/* A future, or the Signaller of a CompletableFuture, that a thread waits for and none runs. */
struct unstarted {
    const struct report_pool *pool;
    bool times_out;
};

struct future_search {
    struct thread_reader *reader;
    struct addrmap unstarted;
    size_t sought;               /* Of those, how many are in no queue so far. */
    struct addrmap last_stage;   /* A Completion to the last in its list. */
    struct addrmap terminations; /* The latch that ends with a virtual thread, to that thread. */
    bool knows_terminations;
    const struct report_pool *pool; /* Whose queue is being read. */
    int64_t tasks_left;             /* In that queue. */
    uint64_t steps;
};

static uint64_t awaited_object(struct thread_reader *reader, const struct report_thread *thread)
{
    return thread->wait.monitor ? monitors_object_of(reader->jvm, thread->wait.monitor)
                                : thread_waits_blocker(reader, thread);
}

uint64_t futures_termination_of(struct thread_reader *reader, uint64_t vthread)
{
    const uint64_t latch = field_object(reader->heap, vthread, JF_VTHREAD_TERMINATION);
    return oop_identity(reader->heap, field_object(reader->heap, latch, JF_LATCH_SYNC));
}

static const struct report_thread *thread_of_latch(struct future_search *search, uint64_t sync)
{
    struct java_heap *heap = search->reader->heap;
    if (!search->knows_terminations) {
        search->knows_terminations = true;
        VEC_EACH (thread, &search->reader->report->threads) {
            const uint64_t own =
                futures_termination_of(search->reader, (*thread)->java.thread_object);
            if (own)
                *(struct report_thread **)addrmap_add(&search->terminations, own, sizeof *thread) =
                    *thread;
        }
    }
    struct report_thread **thread = addrmap_find(&search->terminations, oop_identity(heap, sync));
    return thread ? *thread : NULL;
}

/* A Signaller does not name its CompletableFuture. But all that wait for one future are in one
 * list, which grows at its head, so its last member stands for the future. */
static uint64_t last_in_list(struct future_search *search, uint64_t completion)
{
    struct java_heap *heap = search->reader->heap;
    address_list path = {0};
    uint64_t last = 0;
    for (; completion && !last && path.count < MAX_STEPS;
         completion = field_object(heap, completion, JF_COMPLETION_NEXT)) {
        const uint64_t identity = oop_identity(heap, completion);
        const uint64_t *known = addrmap_find(&search->last_stage, identity);
        if (known) {
            last = *known;
            break;
        }
        addrmap_add(&search->last_stage, identity, sizeof last);
        VEC_PUSH(&path, identity);
    }
    last = last || !path.count ? last : *VEC_LAST(&path);
    VEC_EACH (member, &path)
        *(uint64_t *)addrmap_find(&search->last_stage, *member) = last;
    VEC_FREE(&path);
    return last;
}

/* A FutureTask keeps its runner for a while after it has its result, or has been cancelled. */
static void follow_future(struct future_search *search, struct report_wait *wait, uint64_t future)
{
    struct java_heap *heap = search->reader->heap;
    uint64_t state;
    if (field_address(heap, future, JF_FUTURE_STATE)) {
        if (!field_uint(heap, future, JF_FUTURE_STATE, 4, &state) || state != FUTURE_NEW)
            return;
        wait->owner =
            thread_of_object(search->reader, field_object(heap, future, JF_FUTURE_RUNNER));
    } else if (field_address(heap, future, JF_SIGNALLER_THREAD)) {
        wait->shared_key = last_in_list(search, future);
    }
    if (future && !wait->owner && !addrmap_find(&search->unstarted, wait->lock.address)) {
        addrmap_add(&search->unstarted, wait->lock.address, sizeof(struct unstarted));
        search->sought++;
    }
}

static bool take_steps(struct future_search *search, uint64_t steps)
{
    search->steps += steps;
    return search->sought && search->steps <= MAX_STEPS;
}

static void note_queued(struct future_search *search, uint64_t object, bool times_out)
{
    struct unstarted *future =
        addrmap_find(&search->unstarted, oop_identity(search->reader->heap, object));
    if (future && !future->pool) {
        *future = (struct unstarted){search->pool, times_out};
        search->sought--;
    }
}

/* orTimeout and completeOnTimeout leave an action on the future, which cancels their timer. */
static bool has_timer(struct future_search *search, uint64_t completion)
{
    struct java_heap *heap = search->reader->heap;
    for (; completion && take_steps(search, 1);
         completion = field_object(heap, completion, JF_COMPLETION_NEXT)) {
        const struct klass *action =
            oop_klass(heap, field_object(heap, completion, JF_STAGE_ACTION));
        if (action && strcmp(action->name, "java.util.concurrent.CompletableFuture$Canceller") == 0)
            return true;
    }
    return false;
}

/* The future that a stage completes, unless either of two sources will do for that. */
static uint64_t dependent_of(struct java_heap *heap, uint64_t completion)
{
    const uint64_t stage = field_object(heap, completion, JF_SECOND_SOURCE_STAGE) ?: completion;
    const struct klass *klass = oop_klass(heap, stage);
    return klass && !strstr(klass->name, "$Or") ? field_object(heap, stage, JF_STAGE_FUTURE) : 0;
}

/* Finds the waiters of a CompletableFuture, and of those that cannot complete before it. */
static void visit_stages(struct future_search *search, uint64_t future, bool times_out,
                         unsigned depth)
{
    struct java_heap *heap = search->reader->heap;
    uint64_t completion = depth < MAX_DEPTH ? field_object(heap, future, JF_COMPLETIONS) : 0;
    times_out |= has_timer(search, completion);
    for (; completion && take_steps(search, STEPS_OF_OBJECT);
         completion = field_object(heap, completion, JF_COMPLETION_NEXT)) {
        note_queued(search, completion, times_out);
        visit_stages(search, dependent_of(heap, completion), times_out, depth + 1);
    }
}

static void visit_task(struct future_search *search, uint64_t task)
{
    static const enum java_field FUTURES[] = {JF_SUPPLY_FUTURE, JF_RUN_FUTURE, JF_STAGE_FUTURE};
    struct java_heap *heap = search->reader->heap;
    search->tasks_left -= task != 0;
    for (unsigned depth = 0; task && depth < MAX_DEPTH && take_steps(search, STEPS_OF_OBJECT);
         depth++) {
        note_queued(search, task, false);
        for (size_t i = 0; i < ARRAY_SIZE(FUTURES); i++)
            visit_stages(search, field_object(heap, task, FUTURES[i]), false, 0);
        task =
            field_object(heap, task, JF_COMPLETING_TASK) ?: pool_unwrap_task(search->reader, task);
    }
}

static void visit_array(struct future_search *search, uint64_t object)
{
    struct java_heap *heap = search->reader->heap;
    struct java_array array;
    if (!oop_array(heap, object, &array))
        return;
    for (uint64_t i = 0; i < array.length && search->tasks_left > 0 && take_steps(search, 1); i++) {
        uint64_t task;
        oop_load(heap, array.data + i * oop_size(heap), &task);
        visit_task(search, task);
    }
}

static void visit_list(struct future_search *search, uint64_t node, enum java_field item,
                       enum java_field next)
{
    struct java_heap *heap = search->reader->heap;
    for (; node && take_steps(search, 1); node = field_object(heap, node, next))
        visit_task(search, field_object(heap, node, item));
}

static void visit_queue(struct future_search *search, const struct pool_record *record)
{
    static const enum java_field ARRAYS[] = {JF_ARRAY_QUEUE_ITEMS, JF_PRIORITY_QUEUE_ITEMS,
                                             JF_DELAYED_QUEUE_ITEMS, JF_JETTY_QUEUE_ITEMS};
    struct java_heap *heap = search->reader->heap;
    search->pool = record->pool;
    search->tasks_left = record->pool->queued;
    visit_list(search, field_object(heap, record->queue, JF_LINKED_QUEUE_HEAD),
               JF_LINKED_QUEUE_ITEM, JF_LINKED_QUEUE_NEXT);
    visit_list(search, field_object(heap, record->queue, JF_DEQUE_HEAD), JF_DEQUE_ITEM,
               JF_DEQUE_NEXT);
    for (size_t i = 0; i < ARRAY_SIZE(ARRAYS); i++)
        visit_array(search, field_object(heap, record->queue, ARRAYS[i]));
    struct java_array queues;
    if (!pool_work_queues(heap, record->object, &queues))
        return;
    for (uint64_t i = 0; i < queues.length; i++) {
        uint64_t queue;
        oop_load(heap, queues.data + i * oop_size(heap), &queue);
        visit_array(search, field_object(heap, queue, JF_WORK_QUEUE_ITEMS));
    }
}

/* A long queue is slow to read, and matters only if the pool may have no worker left to run it.
 * Jetty lends some workers to its selectors for good, and those are in native code. */
static void search_queues(struct future_search *search)
{
    struct thread_reader *reader = search->reader;
    const struct report *report = reader->report;
    AUTO_FREE struct {
        bool waits, works;
    } *workers = xcalloc(report->pools.count, sizeof *workers);
    VEC_EACH (thread, &report->threads) {
        const struct report_pool *pool = (*thread)->pool;
        if (pool && (*thread)->wait.kind != WAIT_NONE)
            workers[pool->index].waits = true;
        else if (pool && !((*thread)->java.activity == ACTIVITY_NATIVE &&
                           starts_with(pool->class_name, "org.eclipse.jetty.")))
            workers[pool->index].works = true;
    }
    VEC_EACH (pool, &report->pools)
        if ((*pool)->queued > 0 && workers[(*pool)->index].waits && !workers[(*pool)->index].works)
            visit_queue(search, addrmap_find(&reader->pool_records, (*pool)->address));
}

static bool joins_or_gets(const struct report_wait *wait)
{
    return wait->kind == WAIT_JOIN || wait->kind == WAIT_FUTURE;
}

bool futures_concern(struct thread_reader *reader, const struct report_thread *thread)
{
    return joins_or_gets(&thread->wait) && !heap_is_sliding(reader->heap);
}

void futures_follow(struct thread_reader *reader, struct report_thread *thread)
{
    struct report_wait *wait = &thread->wait;
    const uint64_t object = awaited_object(reader, thread);
    if (wait->kind == WAIT_FUTURE)
        follow_future(reader->futures, wait, object);
    else if (wait->monitor)
        wait->owner = thread_of_object(reader, object);
    else
        wait->owner = thread_of_latch(reader->futures, object);
}

void futures_begin(struct thread_reader *reader)
{
    reader->futures = xcalloc(1, sizeof *reader->futures);
    reader->futures->reader = reader;
}

void futures_end(struct thread_reader *reader)
{
    AUTO_FREE struct future_search *search = reader->futures;
    reader->futures = NULL;
    /* A thread that the trail lets this survey skip may wait for a task that has been queued. */
    search->sought += reader->trail && reader->trail->followed;
    if (search->sought)
        search_queues(search);
    VEC_EACH (thread, &reader->report->threads) {
        struct report_wait *wait = &(*thread)->wait;
        if (!joins_or_gets(wait) || wait->owner)
            continue;
        const struct unstarted *future = addrmap_find(&search->unstarted, wait->lock.address);
        if (future && future->pool) {
            wait->pool = future->pool;
            wait->timed |= future->times_out;
        } else {
            wait->kind = WAIT_OWNERLESS;
        }
    }
    addrmap_free(&search->unstarted);
    addrmap_free(&search->last_stage);
    addrmap_free(&search->terminations);
}
