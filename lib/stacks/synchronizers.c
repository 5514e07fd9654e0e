/* Who holds and who queues for the locks of java.util.concurrent, and their conditions.
 *
 * What is read here is exact for a thread that is parked or blocked, and only such threads can be
 * in a cycle. */
#include "stacks/thread_reader.h"

enum { MAX_STEPS = 1 << 21, MAX_READERS = 1024, MAX_PROBES = 64 };

/* StampedLock.WBIT, and the count of readers below it. */
enum { STAMPED_WRITER = 1 << 7 };

struct lock_search {
    struct thread_reader *reader;
    struct addrmap locks;   /* To their struct lock_state. */
    struct addrmap classes; /* A blocker's class name to whether it has a part in a lock. */
    uint64_t steps;
};

struct lock_state {
    const struct report_thread *owner;
    enum lock_holder holder;
    const struct report_readers *readers;
    bool queue_read;
};

typedef VEC(struct report_thread *) thread_pointers;

/* AbstractQueuedLongSynchronizer repeats all of AbstractQueuedSynchronizer's fields. */
static uint64_t either_field(struct java_heap *heap, uint64_t object, enum java_field one,
                             enum java_field other)
{
    return field_object(heap, object, one) ?: field_object(heap, object, other);
}

static uint64_t lock_of_condition(struct java_heap *heap, uint64_t condition)
{
    return either_field(heap, condition, JF_CONDITION_LOCK, JF_LONG_CONDITION_LOCK);
}

/* ThreadLocalMap.getEntry: the table is probed linearly from the ThreadLocal's hash. */
static uint64_t thread_local_value(struct java_heap *heap, uint64_t thread, uint64_t local,
                                   uint64_t hash)
{
    const uint64_t map = field_object(heap, thread, JF_THREAD_LOCALS);
    struct java_array table;
    if (!oop_array(heap, field_object(heap, map, JF_LOCALS_TABLE), &table))
        return 0;
    for (uint64_t i = 0; i < MIN(table.length, MAX_PROBES); i++) {
        uint64_t entry;
        oop_load(heap, table.data + (hash + i) % table.length * oop_size(heap), &entry);
        if (!entry)
            break;
        if (oop_identity(heap, field_object(heap, entry, JF_REFERENT)) == oop_identity(heap, local))
            return field_object(heap, entry, JF_LOCAL_VALUE);
    }
    return 0;
}

/* The lock names its first reader, and each other one counts its own holds in a ThreadLocal. */
static void find_readers(struct lock_search *search, uint64_t lock, uint64_t holds,
                         struct lock_state *state)
{
    struct thread_reader *reader = search->reader;
    struct java_heap *heap = reader->heap;
    VEC(const struct report_thread *) found = {0};
    const uint64_t first_object = field_object(heap, lock, JF_FIRST_READER);
    const struct report_thread *first = thread_of_object(reader, first_object);
    uint64_t counted = 0, hash;
    if (first)
        VEC_PUSH(&found, first);
    if (first || thread_object_has_ended(reader, first_object))
        field_uint(heap, lock, JF_FIRST_READER_HOLDS, 4, &counted);

    const uint64_t local = counted < holds ? field_object(heap, lock, JF_READ_HOLDS) : 0;
    const bool has_hash = field_uint(heap, local, JF_LOCAL_HASH, 2, &hash);
    VEC_EACH (thread, &reader->report->threads) {
        if (!has_hash || counted >= holds || found.count == MAX_READERS ||
            ++search->steps > MAX_STEPS)
            break;
        const uint64_t counter =
            thread_local_value(heap, (*thread)->java.thread_object, local, hash);
        uint64_t count;
        if (*thread != first && field_uint(heap, counter, JF_HOLD_COUNT, 4, &count) && count) {
            VEC_PUSH(&found, *thread);
            counted += count;
        }
    }
    reader->missed_threads |= reader->forgets_threads && has_hash && counted < holds;
    struct arena *arena = &reader->report->arena;
    const struct report_readers readers = {
        arena_copy(arena, found.items, found.count * sizeof(struct report_thread *)), found.count,
        counted >= holds};
    state->holder = readers.complete && !readers.count ? HOLDER_ENDED : HOLDER_READERS;
    state->readers = readers.count ? arena_copy(arena, &readers, sizeof readers) : NULL;
    VEC_FREE(&found);
}

/* Only the JDK's two reentrant locks are known to count holds in their state. The read-write lock
 * counts read holds in the upper half. A lock that is being taken or released has a hold and no
 * owner. */
static void read_holds(struct lock_search *search, uint64_t lock, struct lock_state *state)
{
    struct java_heap *heap = search->reader->heap;
    const char *class_name = oop_klass(heap, lock)->name;
    if (!starts_with(class_name, "java.util.concurrent.locks.Reentrant"))
        return;
    const bool wide = field_address(heap, lock, JF_SYNCHRONIZER_LONG_STATE);
    const unsigned half = wide ? 32 : 16;
    uint64_t holds;
    if (!field_uint(heap, lock, wide ? JF_SYNCHRONIZER_LONG_STATE : JF_SYNCHRONIZER_STATE,
                    wide ? 8 : 4, &holds))
        return;
    if (!holds) {
        state->holder = HOLDER_NOBODY;
    } else if (strstr(class_name, "ReadWrite") && !(holds & ((UINT64_C(1) << half) - 1))) {
        state->holder = HOLDER_READERS;
        if (!heap_is_sliding(heap))
            find_readers(search, lock, holds >> half, state);
    }
}

static struct lock_state *state_of(struct lock_search *search, uint64_t lock)
{
    struct thread_reader *reader = search->reader;
    const uint64_t identity = oop_identity(reader->heap, lock);
    struct lock_state *state = addrmap_find(&search->locks, identity);
    if (state)
        return state;
    state = addrmap_add(&search->locks, identity, sizeof *state);
    const uint64_t owner = field_object(reader->heap, lock, JF_SYNCHRONIZER_OWNER);
    const struct report_thread *thread = thread_of_object(reader, owner);
    if (thread)
        state->owner = thread_running_on(thread);
    else if (owner && thread_object_has_ended(reader, owner))
        state->holder = HOLDER_ENDED;
    else if (!owner)
        read_holds(search, lock, state);
    return state;
}

static void wait_for_lock(struct report_wait *wait, const struct lock_state *state)
{
    wait->owner = state->owner;
    wait->holder = state->holder;
    wait->readers = state->readers;
}

/* The last comes first. A node is linked to its predecessor before it becomes the tail. */
static thread_pointers read_queue(struct lock_search *search, uint64_t lock)
{
    struct java_heap *heap = search->reader->heap;
    thread_pointers queue = {0};
    uint64_t node = either_field(heap, lock, JF_SYNCHRONIZER_TAIL, JF_LONG_SYNCHRONIZER_TAIL);
    for (; node && ++search->steps <= MAX_STEPS;
         node = either_field(heap, node, JF_WAITER_PREVIOUS, JF_LONG_WAITER_PREVIOUS)) {
        const uint64_t object = either_field(heap, node, JF_WAITER_THREAD, JF_LONG_WAITER_THREAD)
                                    ?: field_object(heap, node, JF_WAITER_OLD_THREAD);
        struct report_thread *thread = thread_of_object(search->reader, object);
        if (thread)
            VEC_PUSH(&queue, thread);
    }
    return queue;
}

/* A signal moves a thread to the lock's queue, and leaves it parked for the condition. A timeout
 * does not get it out of there. A reader stays behind the writers that queued before it. */
static void follow_queue(struct lock_search *search, uint64_t lock, struct lock_state *state)
{
    struct thread_reader *reader = search->reader;
    if (state->queue_read || heap_is_sliding(reader->heap))
        return;
    state->queue_read = true;
    const struct frame_lock wanted = monitors_describe_lock(reader->jvm, LOCK_PARKING, lock);
    const struct report_thread *writer = NULL;
    thread_pointers queue = read_queue(search, lock);
    for (size_t i = queue.count; i-- > 0;) {
        struct report_wait *wait = &queue.items[i]->wait;
        if (wait->kind == WAIT_OWNERLESS && !wait->monitor &&
            lock_of_condition(reader->heap, thread_waits_blocker(reader, queue.items[i]))) {
            *wait = (struct report_wait){.kind = WAIT_SYNCHRONIZER, .lock = wanted};
            wait_for_lock(wait, state);
        }
        if (wait->kind != WAIT_SYNCHRONIZER || wait->lock.address != wanted.address)
            continue;
        if (wait->shared)
            wait->behind = state->owner ? NULL : writer;
        else if (!writer || writer->wait.timed)
            writer = queue.items[i];
    }
    VEC_FREE(&queue);
}

void synchronizers_follow(struct thread_reader *reader, struct report_thread *thread)
{
    struct lock_search *search = reader->locks;
    struct java_heap *heap = reader->heap;
    struct report_wait *wait = &thread->wait;
    const uint64_t blocker = thread_waits_blocker(reader, thread);
    const uint64_t of_condition = lock_of_condition(heap, blocker);
    uint64_t stamp;
    if (of_condition) {
        struct lock_state *state = state_of(search, of_condition);
        /* It is parked only once it has released the lock. */
        wait->owner = state->owner;
        if (state->holder != HOLDER_NOBODY)
            follow_queue(search, of_condition, state);
    } else if (wait->kind == WAIT_SYNCHRONIZER && blocker) {
        struct lock_state *state = state_of(search, blocker);
        wait_for_lock(wait, state);
        if (wait->shared && state->holder == HOLDER_READERS)
            follow_queue(search, blocker, state);
    } else if (field_uint(heap, blocker, JF_STAMPED_STATE, 1, &stamp)) {
        wait->holder = stamp & STAMPED_WRITER ? HOLDER_WRITER
                       : stamp                ? HOLDER_READERS
                                              : HOLDER_NOBODY;
    }
}

bool synchronizers_concern(struct thread_reader *reader, const struct report_thread *thread)
{
    const struct report_wait *wait = &thread->wait;
    if (wait->kind != WAIT_OWNERLESS || wait->monitor)
        return wait->kind == WAIT_SYNCHRONIZER;
    /* Each class has a string of its own for its name. */
    const uintptr_t name = (uintptr_t)wait->lock.class_name;
    bool *concerns = addrmap_find(&reader->locks->classes, name);
    if (!concerns) {
        const uint64_t blocker = thread_waits_blocker(reader, thread);
        concerns = addrmap_add(&reader->locks->classes, name, sizeof *concerns);
        *concerns = field_address(reader->heap, blocker, JF_CONDITION_LOCK) ||
                    field_address(reader->heap, blocker, JF_LONG_CONDITION_LOCK) ||
                    field_address(reader->heap, blocker, JF_STAMPED_STATE);
    }
    return *concerns;
}

void synchronizers_begin(struct thread_reader *reader)
{
    reader->locks = xcalloc(1, sizeof *reader->locks);
    reader->locks->reader = reader;
}

void synchronizers_end(struct thread_reader *reader)
{
    addrmap_free(&reader->locks->locks);
    addrmap_free(&reader->locks->classes);
    free(reader->locks);
    reader->locks = NULL;
}
