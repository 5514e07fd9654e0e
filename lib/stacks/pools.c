/* Thread pools, which are found through their workers: their sizes and the lengths of their queues.
 */
#include "stacks/thread_reader.h"

#include "process/vouch.h"

#include "hotspot/vm/symbol.h"

enum { MAX_WRAPPERS = 3, MAX_WRAPPER_FIELDS = 64, MAX_WORK_QUEUES = 1 << 16 };

/* How each kind of pool is read. `worker` is the field that leads from a thread's task to it. */
static const struct pool_class {
    enum java_field worker, queue, limit, control;
    bool has_control;
} POOL_CLASSES[] = {
    {JF_WORKER_POOL, JF_POOL_QUEUE, JF_POOL_LIMIT, JF_POOL_CONTROL, true},
    {JF_TOMCAT_WORKER_POOL, JF_TOMCAT_QUEUE, JF_TOMCAT_LIMIT, JF_TOMCAT_CONTROL, true},
    {JF_JETTY_WORKER_POOL, JF_JETTY_QUEUE, JF_JETTY_LIMIT, JF_JETTY_LIMIT, false},
};

/* An int, or an AtomicInteger's; -1 if it is unknown or negative. */
static int64_t read_count(struct java_heap *heap, uint64_t object, enum java_field field)
{
    uint64_t count;
    if (!field_uint(heap, object, field, 4, &count) || count > INT32_MAX)
        return -1;
    /* It is how a pool says that it has no limit. */
    if (count == INT32_MAX)
        vouch_for_bytes(heap->vm->target, field_address(heap, object, field), 4);
    return (int64_t)count;
}

static int64_t queue_length(struct java_heap *heap, uint64_t queue)
{
    static const enum java_field PLAIN[] = {JF_ARRAY_QUEUE_COUNT, JF_DEQUE_COUNT,
                                            JF_PRIORITY_QUEUE_COUNT, JF_DELAYED_QUEUE_COUNT};
    static const enum java_field ATOMIC[] = {JF_LINKED_QUEUE_COUNT, JF_JETTY_QUEUE_COUNT};
    for (size_t i = 0; i < ARRAY_SIZE(ATOMIC); i++)
        if (field_address(heap, queue, ATOMIC[i]))
            return read_count(heap, field_object(heap, queue, ATOMIC[i]), JF_ATOMIC_VALUE);
    for (size_t i = 0; i < ARRAY_SIZE(PLAIN); i++)
        if (field_address(heap, queue, PLAIN[i]))
            return read_count(heap, queue, PLAIN[i]);
    const struct klass *klass = oop_klass(heap, queue);
    return klass && strcmp(klass->name, "java.util.concurrent.SynchronousQueue") == 0 ? 0 : -1;
}

bool pool_work_queues(struct java_heap *heap, uint64_t pool, struct java_array *out)
{
    const uint64_t queues = field_object(heap, pool, JF_FORK_JOIN_QUEUES)
                                ?: field_object(heap, pool, JF_FORK_JOIN_OLD_QUEUES);
    return oop_array(heap, queues, out) && out->length <= MAX_WORK_QUEUES;
}

/* A WorkQueue's indexes wrap, and `base` passes `top` for a moment when its last task is taken. */
static int64_t fork_join_length(struct java_heap *heap, uint64_t pool)
{
    struct java_array queues;
    if (!pool_work_queues(heap, pool, &queues))
        return -1;
    int64_t total = 0;
    for (uint64_t i = 0; i < queues.length; i++) {
        uint64_t queue, base = 0, top = 0;
        if (!oop_load(heap, queues.data + i * oop_size(heap), &queue) ||
            (queue && !(field_uint(heap, queue, JF_WORK_QUEUE_BASE, 4, &base) &&
                        field_uint(heap, queue, JF_WORK_QUEUE_TOP, 4, &top))))
            return -1;
        total += MAX((int32_t)(uint32_t)(top - base), 0);
    }
    return total;
}

/* The parallelism has been the low half of `config`, then of `mode`, then a field of its own. */
static void describe_fork_join(struct java_heap *heap, struct pool_record *record)
{
    static const enum java_field PLACES[] = {JF_FORK_JOIN_PARALLELISM, JF_FORK_JOIN_MODE,
                                             JF_FORK_JOIN_CONFIG};
    uint64_t parallelism = 0;
    for (size_t i = 0; i < ARRAY_SIZE(PLACES); i++)
        if (field_uint(heap, record->object, PLACES[i], 2, &parallelism))
            break;
    record->pool->limit = record->pool->expected = (uint32_t)parallelism;
    record->pool->queued = fork_join_length(heap, record->object);
}

/* A ThreadPoolExecutor counts its workers in the low bits of `ctl`, from before they start. Jetty
 * starts one for each task that would have to wait, up to its limit. */
static void describe_executor(struct java_heap *heap, const struct pool_class *class,
                              struct pool_record *record)
{
    struct report_pool *pool = record->pool;
    const int64_t limit = read_count(heap, record->object, class->limit);
    uint64_t counted = pool->limit = limit > 0 && limit < INT32_MAX ? (uint32_t)limit : 0;
    if (class->has_control)
        field_uint(heap, field_object(heap, record->object, class->control), JF_ATOMIC_VALUE, 2,
                   &counted);
    pool->expected = (uint32_t)counted;
    record->queue = field_object(heap, record->object, class->queue);
    pool->queued = queue_length(heap, record->queue);
    pool->scheduled = field_address(heap, record->queue, JF_DELAYED_QUEUE_COUNT);
}

/* What is left of "pool-1-thread-7" or "qtp123-45-acceptor-0" that all workers have in common. */
static void share_name(struct arena *arena, struct report_pool *pool, const char *name)
{
    if (!name)
        return;
    size_t length = 0;
    while (name[length] && (!pool->name || pool->name[length] == name[length]))
        length++;
    if (pool->name && !pool->name[length])
        return;
    size_t stem = length;
    while (stem && name[stem - 1] >= '0' && name[stem - 1] <= '9')
        stem--;
    pool->name = arena_string(arena, name, stem);
}

/* `class` is NULL for a ForkJoinPool. */
static void add_worker(struct thread_reader *reader, struct report_thread *thread, uint64_t object,
                       const struct pool_class *class)
{
    struct report *report = reader->report;
    const uint64_t identity = oop_identity(reader->heap, object);
    struct pool_record *record = addrmap_find(&reader->pool_records, identity);
    if (!record) {
        record = addrmap_add(&reader->pool_records, identity, sizeof *record);
        record->object = object;
        record->pool = arena_alloc(&report->arena, sizeof *record->pool);
        record->pool->address = identity;
        record->pool->class_name = oop_klass(reader->heap, object)->name;
        record->pool->index = report->pools.count;
        VEC_PUSH(&report->pools, record->pool);
        if (class)
            describe_executor(reader->heap, class, record);
        else
            describe_fork_join(reader->heap, record);
    }
    thread->pool = record->pool;
    record->pool->size++;
    share_name(&report->arena, record->pool, thread->name);
}

static uint32_t find_runnable_field(struct vm *vm, uint64_t klass)
{
    struct field_stream fields = field_stream_open(vm, klass);
    struct field_info field;
    for (unsigned i = 0; i < MAX_WRAPPER_FIELDS && field_stream_next(&fields, NULL, &field); i++)
        if (!(field.access & ACCESS_STATIC) &&
            symbol_equals(vm, field.signature, "Ljava/lang/Runnable;"))
            return field.offset;
    return 0;
}

uint64_t pool_unwrap_task(struct thread_reader *reader, uint64_t task)
{
    const struct klass *klass = oop_klass(reader->heap, task);
    if (!klass || klass->layout <= 0)
        return 0;
    uint32_t *offset = addrmap_find(&reader->runnable_fields, klass->address);
    if (!offset) {
        offset = addrmap_add(&reader->runnable_fields, klass->address, sizeof *offset);
        *offset = find_runnable_field(reader->vm, klass->address);
    }
    uint64_t inner;
    oop_load(reader->heap, *offset ? task + *offset : 0, &inner);
    return inner;
}

/* Thread factories often wrap the pool's Runnable in one of their own. */
static void find_by_task(struct thread_reader *reader, struct report_thread *thread, uint64_t task)
{
    for (unsigned depth = 0; task && depth <= MAX_WRAPPERS; depth++) {
        for (size_t i = 0; i < ARRAY_SIZE(POOL_CLASSES); i++) {
            const uint64_t pool = field_object(reader->heap, task, POOL_CLASSES[i].worker);
            if (pool) {
                add_worker(reader, thread, pool, &POOL_CLASSES[i]);
                return;
            }
        }
        task = pool_unwrap_task(reader, task);
    }
}

void pool_find(struct thread_reader *reader, struct report_thread *thread)
{
    struct java_heap *heap = reader->heap;
    const uint64_t object = thread->java.thread_object;
    if (heap_is_sliding(heap))
        return;
    const uint64_t fork_join = field_object(heap, object, JF_FORK_JOIN_THREAD_POOL);
    if (fork_join) {
        add_worker(reader, thread, fork_join, NULL);
        return;
    }
    if (!thread_top_java_frame(thread))
        return;
    const uint64_t slot =
        field_address(heap, object, JF_THREAD_TASK)
            ?: field_address(heap, field_object(heap, object, JF_THREAD_HOLDER), JF_HOLDER_TASK);
    uint64_t task;
    if (slot && oop_load(heap, slot, &task))
        find_by_task(reader, thread, task);
    else if (thread->java.described)
        reader->report->jvm.pools_unread = true;
}
