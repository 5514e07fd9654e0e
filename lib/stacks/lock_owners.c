/* Who owns each lock that a thread waits for.
 *
 * Threads stand at any instruction, and a frame lists a monitor from before it is taken until after
 * it is released. So an owner comes from the lock's own record, and is otherwise left unknown. */
#include "stacks/thread_reader.h"

enum {
    OWNER_ANONYMOUS = 1, /* ObjectMonitor::ANONYMOUS_OWNER (runtime/objectMonitor.hpp). */
    MAX_LOCK_STACK = 64,
    /* OMCache (runtime/lockStack.hpp) follows a JavaThread's LockStack, and holds up to this many
       pairs of an oop and its ObjectMonitor. */
    CACHED_MONITORS = 8,
};

struct stack {
    uint64_t start, end;
    const struct report_thread *thread;
};

/* Each index is built when the first lock needs it. */
struct owners {
    struct thread_reader *reader;
    struct addrmap by_vm_thread, by_object;
    struct addrmap monitors; /* Of objects, where headers do not point at them. */
    VEC(struct stack) stacks;
    bool knows_threads, knows_stacks, knows_objects, knows_monitors;
};

static void remember(struct addrmap *map, uint64_t key, const struct report_thread *thread)
{
    if (key)
        *(const struct report_thread **)addrmap_add(map, key, sizeof thread) = thread;
}

static const struct report_thread *recall(const struct addrmap *map, uint64_t key)
{
    const struct report_thread **thread = addrmap_find(map, key);
    return thread ? *thread : NULL;
}

static void index_threads(struct owners *owners)
{
    if (owners->knows_threads)
        return;
    owners->knows_threads = true;
    VEC_EACH (thread, &owners->reader->report->threads)
        remember(&owners->by_vm_thread, (*thread)->java.vm_thread, thread_running_on(*thread));
}

static const struct report_thread *owner_of_stack(struct owners *owners, uint64_t address)
{
    struct vm *vm = owners->reader->vm;
    if (!owners->knows_stacks) {
        owners->knows_stacks = true;
        VEC_EACH (thread, &owners->reader->report->threads) {
            const struct range stack = vm_thread_stack(vm, (*thread)->java.vm_thread);
            if (stack.start < stack.end && !(*thread)->java.left_attached)
                VEC_PUSH(&owners->stacks,
                         (struct stack){stack.start, stack.end, thread_running_on(*thread)});
        }
        VEC_SORT_BY(&owners->stacks, start);
    }
    const size_t below = VEC_COUNT_UP_TO(&owners->stacks, start, address);
    const struct stack *stack = below ? &owners->stacks.items[below - 1] : NULL;
    return stack && address < stack->end ? stack->thread : NULL;
}

static void index_lock_stack(struct owners *owners, const struct report_thread *thread)
{
    struct thread_reader *reader = owners->reader;
    struct vm *vm = reader->vm;
    const uint64_t lock_stack = vm_at(vm, THREAD_LOCK_STACK, thread->java.vm_thread);
    const uint64_t top = thread->java.vm_thread + vm_get(vm, LOCK_STACK_TOP, lock_stack);
    const struct oop_home home = {.vm_thread = thread->java.vm_thread};
    uint64_t slot = vm_at(vm, LOCK_STACK_BASE, lock_stack);
    for (unsigned i = 0; slot && slot < top && i < MAX_LOCK_STACK; i++, slot += vm->word) {
        const uint64_t oop = memory_word_or_zero(vm->memory, slot);
        remember(&owners->by_object,
                 oop_identity(reader->heap, oop_from_frame(reader->heap, &home, oop, false, true)),
                 thread_running_on(thread));
    }
}

/* An unmounted virtual thread stands still, so its frames are exact. They also list the monitor
 * that it waits for or on, which its top frame names first. */
static void index_frozen_frames(struct owners *owners, const struct report_thread *thread)
{
    uint64_t released = 0;
    for (size_t i = 0; i < thread->frame_count; i++) {
        for (uint32_t j = 0; j < thread->frames[i].lock_count; j++) {
            const struct frame_lock *lock = &thread->frames[i].locks[j];
            if (lock->action != LOCK_LOCKED && lock->action != LOCK_ELIMINATED &&
                lock->action != LOCK_PARKING)
                released = lock->address;
            else if (lock->action == LOCK_LOCKED && lock->address != released)
                remember(&owners->by_object, lock->address, thread);
        }
    }
}

/* A blocked thread whose monitor is unknown would seem to hold it. */
static bool rests_unmounted(const struct report_thread *thread)
{
    const struct report_java *java = &thread->java;
    return java->is_virtual && !java->carrier &&
           (java->state != JAVA_BLOCKED || thread->wait.kind == WAIT_MONITOR);
}

/* A lightweight lock is recorded only by the thread that holds it. */
static const struct report_thread *lightweight_owner(struct owners *owners, uint64_t object)
{
    struct vm *vm = owners->reader->vm;
    if (heap_is_sliding(owners->reader->heap) || !vm_has(vm, THREAD_LOCK_STACK))
        return NULL;
    if (!owners->knows_objects) {
        owners->knows_objects = true;
        VEC_EACH (thread, &owners->reader->report->threads)
            if (!(*thread)->shared && rests_unmounted(*thread))
                index_frozen_frames(owners, *thread);
        VEC_EACH (thread, &owners->reader->report->threads)
            if ((*thread)->java.vm_thread)
                index_lock_stack(owners, *thread);
    }
    return recall(&owners->by_object, object);
}

/* The lock was taken without a monitor, and the waiter that made one did not know by whom. */
static const struct report_thread *anonymous_owner(struct owners *owners, uint64_t monitor,
                                                   uint64_t object)
{
    struct vm *vm = owners->reader->vm;
    const uint64_t locker =
        vm_has(vm, MONITOR_STACK_LOCKER) ? vm_get(vm, MONITOR_STACK_LOCKER, monitor) : 0;
    return locker ? owner_of_stack(owners, locker) : lightweight_owner(owners, object);
}

static const struct report_thread *monitor_owner(struct owners *owners, uint64_t monitor,
                                                 uint64_t object)
{
    struct vm *vm = owners->reader->vm;
    const uint64_t owner = vm_get(vm, MONITOR_OWNER, monitor);
    if (!owner)
        return NULL;
    if (owner == vm_value_or(vm, MONITOR_ANONYMOUS_OWNER, OWNER_ANONYMOUS))
        return anonymous_owner(owners, monitor, object);
    /* Where owners are Java ids, 2 marks a monitor that is being freed, and is no thread's id. */
    if (vm_has(vm, THREAD_OWNER_ID)) {
        const struct report_thread *thread = thread_with_id(owners->reader, owner);
        return thread ? thread_running_on(thread) : NULL;
    }
    index_threads(owners);
    const struct report_thread *thread = recall(&owners->by_vm_thread, owner);
    return thread ? thread : owner_of_stack(owners, owner);
}

static bool is_monitor_free(struct vm *vm, uint64_t monitor)
{
    uint64_t owner;
    return vm_read(vm, MONITOR_OWNER, monitor, &owner) && !owner;
}

/* A thread that has just been given the monitor still names it as the one that it waits for. */
static void end_wait(struct report_thread *thread)
{
    const struct source_frame *top = thread_top_java_frame(thread);
    for (uint32_t i = 0; top && i < top->lock_count; i++)
        if (top->locks[i].action == LOCK_WAITING_TO_LOCK)
            top->locks[i].action = LOCK_LOCKED;
    thread->wait = (struct report_wait){0};
}

static void remember_monitor(struct owners *owners, uint64_t object, uint64_t monitor)
{
    if (object && monitor)
        *(uint64_t *)addrmap_add(&owners->monitors, object, sizeof monitor) = monitor;
}

/* The JVM's table of monitors is not exported. But right after its lock stack, a thread keeps the
 * last few objects whose monitors it has entered, each with that monitor. */
static void index_monitors(struct owners *owners)
{
    struct vm *vm = owners->reader->vm;
    owners->knows_monitors = true;
    VEC_EACH (thread, &owners->reader->report->threads) {
        const uint64_t lock_stack = vm_at(vm, THREAD_LOCK_STACK, (*thread)->java.vm_thread);
        uint64_t pair = lock_stack + vm_value(vm, LOCK_STACK_SIZE), object;
        const uint64_t end = vm_thread_tail(vm, (*thread)->java.vm_thread).end;
        for (unsigned i = 0; lock_stack && i < CACHED_MONITORS && pair < end &&
                             memory_word(vm->memory, pair, &object) && object;
             i++, pair += 2 * vm->word)
            remember_monitor(owners, object, memory_word_or_zero(vm->memory, pair + vm->word));
        remember_monitor(owners, (*thread)->wait.lock.address, (*thread)->wait.monitor);
    }
}

/* Of an object that has one; 0 if it cannot be found. */
static uint64_t find_monitor(struct owners *owners, uint64_t object, uint64_t mark)
{
    if (!owners->reader->monitor_table)
        return mark - MARK_INFLATED;
    if (!owners->knows_monitors)
        index_monitors(owners);
    const uint64_t *monitor = addrmap_find(&owners->monitors, object);
    return monitor && monitors_object_of(owners->reader->jvm, *monitor) == object ? *monitor : 0;
}

static bool shows_as_held(struct owners *owners, const struct report_thread *thread,
                          uint64_t object)
{
    const struct thread_reader *reader = owners->reader;
    const uint64_t mark = oop_mark(reader->heap, object);
    const bool inflated = (mark & MARK_BITS) == MARK_INFLATED;
    const uint64_t monitor = inflated ? find_monitor(owners, object, mark) : 0;
    if (monitor)
        return monitor_owner(owners, monitor, object) == thread;
    /* A biased header is the address of the one thread that may hold it, over some low bits. */
    if ((mark & MARK_BIAS_BITS) == MARK_BIASED)
        return align_down(mark, reader->vm->word == 8 ? 1024 : 512) == thread->java.vm_thread;
    /* The header is 0 under a lightweight lock on a new object, and while a monitor is being made.
     */
    if (!mark)
        return lightweight_owner(owners, object) == thread;
    if (!inflated && (mark & MARK_BITS) != MARK_STACK_LOCKED)
        return oop_seems_locked(reader->heap, object);
    const struct report_thread *owner = inflated ? NULL : owner_of_stack(owners, mark);
    owner = owner ? owner : lightweight_owner(owners, object);
    return owner == thread;
}

/* Whether the frames above `top` are the JVM's slow path for taking a monitor. */
static bool is_entering(const struct report_thread *thread, const struct source_frame *top)
{
    for (const struct source_frame *frame = thread->frames; frame < top; frame++)
        if (frame->function && (strstr(frame->function, "monitorenter") ||
                                strstr(frame->function, "complete_monitor_locking")))
            return true;
    return false;
}

/* A running thread may be spinning for its newest monitor, or may have just let go of it. A
 * collection hides the header that tells, but has stopped the thread at a known place. */
static void drop_unheld_lock(struct owners *owners, const struct report_thread *thread)
{
    struct source_frame *top = thread_top_java_frame(thread);
    if (!top || !top->lock_count || top->locks[0].action != LOCK_LOCKED || !top->locks[0].address)
        return;
    if (heap_is_moving_in_pause(owners->reader->heap)
            ? is_entering(thread, top)
            : !shows_as_held(owners, thread, top->locks[0].address)) {
        top->locks++;
        top->lock_count--;
    }
}

/* Also one that the JVM has stopped on its way in, as it does to revoke a bias. */
static bool may_be_locking(const struct report_thread *thread)
{
    const enum java_activity activity =
        (thread->java.carrier ? thread->java.carrier : thread)->java.activity;
    return activity == ACTIVITY_JAVA || activity == ACTIVITY_VM ||
           (activity == ACTIVITY_BLOCKED &&
            (thread->java.state == JAVA_RUNNABLE || thread->java.state == JAVA_BLOCKED));
}

static void find_owner(struct owners *owners, struct report_thread *thread)
{
    struct report_wait *wait = &thread->wait;
    if (wait->kind == WAIT_OWNERLESS && wait->monitor) {
        /* A thread names the monitor that it waits on before it lets go of it. */
        const struct report_thread *owner =
            monitor_owner(owners, wait->monitor, wait->lock.address);
        wait->owner = owner == thread ? NULL : owner;
    } else if (wait->lock.class_initialization) {
        index_threads(owners);
        wait->owner =
            recall(&owners->by_vm_thread, class_init_thread(owners->reader, wait->lock.address));
    } else if (wait->kind == WAIT_MONITOR) {
        wait->owner = monitor_owner(owners, wait->monitor, wait->lock.address);
        if (wait->owner == thread)
            end_wait(thread);
        else if (!wait->owner && is_monitor_free(owners->reader->vm, wait->monitor))
            wait->holder = HOLDER_NOBODY;
    } else if (wait->kind != WAIT_SYNCHRONIZER && may_be_locking(thread)) {
        drop_unheld_lock(owners, thread);
    }
}

void lock_owners_begin(struct thread_reader *reader)
{
    reader->owners = xcalloc(1, sizeof *reader->owners);
    reader->owners->reader = reader;
    synchronizers_begin(reader);
    futures_begin(reader);
}

/* Other unmounted threads cannot be found as owners here. That only leads to more reads. */
void lock_owners_read_ahead(struct thread_reader *reader, struct report_thread *thread)
{
    thread_waits_find_class(reader, thread);
    if (synchronizers_concern(reader, thread))
        synchronizers_follow(reader, thread);
    if (futures_concern(reader, thread)) {
        futures_follow(reader, thread);
        thread->wait.kind = WAIT_OWNERLESS;
    }
    find_owner(reader->owners, thread);
    /* Any thread may join this one. */
    futures_termination_of(reader, thread->java.thread_object);
}

void lock_owners_find(struct thread_reader *reader)
{
    struct report *report = reader->report;
    AUTO_FREE struct owners *owners = reader->owners;
    reader->owners = NULL;
    VEC_EACH (thread, &report->threads)
        thread_waits_find_class(reader, *thread);
    threads_visit(reader, synchronizers_concern, synchronizers_follow);
    synchronizers_end(reader);
    threads_visit(reader, futures_concern, futures_follow);
    futures_end(reader);
    vthreads_find_sockets(reader);
    bool objects_read = false;
    VEC_EACH (thread, &report->threads) {
        find_owner(owners, *thread);
        objects_read |= (*thread)->java.described;
    }
    report->jvm.synchronizers_checked =
        objects_read && !heap_is_sliding(reader->heap) && !reader->vm->doubts[LAYOUT_SOME_FIELDS];
    report->jvm.monitors_checked =
        report->jvm.synchronizers_checked && vm_has(reader->vm, MONITOR_OWNER);

    addrmap_free(&owners->by_vm_thread);
    addrmap_free(&owners->by_object);
    addrmap_free(&owners->monitors);
    VEC_FREE(&owners->stacks);
}
