/* What a thread waits for, and the lock lines that say so. */
#include "stacks/thread_reader.h"

#include "report/origin.h"

/* A virtual thread that acts as its carrier parks in the carrier's name. */
uint64_t thread_waits_blocker(struct thread_reader *reader, const struct report_thread *thread)
{
    const struct report_thread *carrier = thread->java.carrier;
    const uint64_t current =
        carrier ? oop_in_vm_field(reader->heap, THREAD_VTHREAD, carrier->java.vm_thread, true)
                : thread->java.thread_object;
    return field_object(reader->heap, current, JF_THREAD_BLOCKER);
}

static void set_monitor_wait(struct thread_reader *reader, struct report_thread *thread,
                             enum lock_action action, uint64_t monitor)
{
    const uint64_t object = monitors_object_of(reader->jvm, monitor);
    thread->wait = (struct report_wait){.kind = WAIT_MONITOR,
                                        .lock = monitors_describe_lock(reader->jvm, action, object),
                                        .monitor = monitor};
}

/* A frame lists the monitor that it is entering as if it held it already. */
static void describe_entering(struct thread_reader *reader, struct report_thread *thread,
                              uint64_t monitor)
{
    set_monitor_wait(reader, thread, LOCK_WAITING_TO_LOCK, monitor);
    const struct source_frame *top = thread_top_java_frame(thread);
    for (uint32_t i = 0; top && i < top->lock_count; i++) {
        if (top->locks[i].action != LOCK_LOCKED)
            continue;
        if (!top->locks[i].address)
            top->locks[i] = thread->wait.lock;
        else if (top->locks[i].address == thread->wait.lock.address ||
                 heap_is_sliding(reader->heap))
            top->locks[i].action = LOCK_WAITING_TO_LOCK;
        return;
    }
}

static bool is_in_object_wait(const struct report_thread *thread)
{
    const struct source_frame *top = thread_top_java_frame(thread);
    return top && top->function && starts_with(top->function, "java.lang.Object.wait");
}

/* Whether one of the few calls that lead from a method of the library to its wait has this in its
 * name. Native frames do not count, since a survey has none. */
static bool waits_in(const struct report_thread *thread, const char *const *parts)
{
    enum { LIBRARY_FRAMES = 12 };
    return thread_is_in_library_call(thread, parts, LIBRARY_FRAMES);
}

/* Of a wait for an object that is no lock. */
static enum wait_kind kind_of_wait(struct thread_reader *reader, const struct report_thread *thread)
{
    static const char *const JOINS[] = {"java.lang.Thread.join", NULL};
    static const char *const FUTURES[] = {"Future.get",
                                          "Future.join",
                                          "Task.awaitDone",
                                          "ForkJoinTask.external",
                                          "ForkJoinTask.internalWait",
                                          NULL};
    const uintptr_t stack = (uintptr_t)thread->shared;
    const enum wait_kind *known = stack ? addrmap_find(&reader->wait_kinds, stack) : NULL;
    if (known)
        return *known;
    const enum wait_kind kind = waits_in(thread, JOINS)     ? WAIT_JOIN
                                : waits_in(thread, FUTURES) ? WAIT_FUTURE
                                                            : WAIT_OWNERLESS;
    if (stack)
        *(enum wait_kind *)addrmap_add(&reader->wait_kinds, stack, sizeof kind) = kind;
    return kind;
}

static void word_as_relock(const struct report_thread *thread, uint64_t address)
{
    for (size_t i = 0; i < thread->frame_count; i++) {
        for (uint32_t j = 0; j < thread->frames[i].lock_count; j++) {
            struct frame_lock *lock = &thread->frames[i].locks[j];
            lock->worded_as_relock = lock->action == LOCK_LOCKED && lock->address == address;
        }
    }
}

static void describe_waiting(struct thread_reader *reader, struct report_thread *thread,
                             uint64_t monitor)
{
    const bool notified = thread->java.state == JAVA_BLOCKED;
    if (notified)
        set_monitor_wait(reader, thread, LOCK_WAITING_TO_RELOCK, monitor);
    if (!is_in_object_wait(thread))
        return;

    const enum lock_action action = notified && !vm_has(reader->vm, DUMP_LACKS_RELOCK)
                                        ? LOCK_WAITING_TO_RELOCK
                                        : LOCK_WAITING_ON;
    const struct frame_lock lock =
        monitors_describe_lock(reader->jvm, action, monitors_object_of(reader->jvm, monitor));
    if (!lock.address)
        return;
    equal_stacks_add_line(&reader->stacks, reader->report, thread, lock);
    const bool timed = thread->java.state == JAVA_IN_TIMED_WAIT;
    if (timed || thread->java.state == JAVA_IN_WAIT)
        thread->wait = (struct report_wait){
            .kind = kind_of_wait(reader, thread), .lock = lock, .monitor = monitor, .timed = timed};
    if (vm_has(reader->vm, DUMP_RELOCKS_IN_CALLER))
        word_as_relock(thread, lock.address);
}

static void describe_class_wait(struct thread_reader *reader, struct report_thread *thread,
                                uint64_t vm_thread, uint64_t monitor)
{
    bool recorded;
    const uint64_t mirror =
        klass_mirror(reader->heap, class_init_awaited(reader, vm_thread, monitor, &recorded));
    struct frame_lock lock = monitors_describe_lock(reader->jvm, LOCK_WAITING_ON, mirror);
    if (!lock.mirror_of)
        return;
    lock.class_initialization = true;
    thread->wait = (struct report_wait){.kind = WAIT_MONITOR, .lock = lock, .monitor = monitor};
    if (recorded)
        equal_stacks_add_line(&reader->stacks, reader->report, thread, lock);
}

/* Latches and semaphores are built like locks, but nobody ever owns them. */
static bool is_lock(struct thread_reader *reader, uint64_t blocker, const char *class_name)
{
    return field_address(reader->heap, blocker, JF_SYNCHRONIZER_OWNER) &&
           (starts_with(class_name, "java.util.concurrent.locks.") ||
            field_object(reader->heap, blocker, JF_SYNCHRONIZER_OWNER));
}

static void describe_parking(struct thread_reader *reader, struct report_thread *thread)
{
    const uint64_t blocker = thread_waits_blocker(reader, thread);
    const struct frame_lock lock = monitors_describe_lock(reader->jvm, LOCK_PARKING, blocker);
    if (!lock.class_name)
        return;
    const struct source_frame *top = thread_top_java_frame(thread);
    if (top)
        equal_stacks_add_line(&reader->stacks, reader->report, thread, lock);

    const bool timed = thread->java.state == JAVA_TIMED_PARKED;
    /* Where only frames tell of a timeout, a thread that has lost them may have one. */
    const bool untimed = thread->java.state == JAVA_PARKED &&
                         (top || !thread->java.is_virtual || reader->vthreads_record_timeouts);
    static const char *const READING[] = {"ReentrantReadWriteLock$ReadLock.", NULL};
    if (!timed && !untimed)
        return;
    const bool for_lock = is_lock(reader, blocker, lock.class_name);
    thread->wait =
        (struct report_wait){.kind = for_lock ? WAIT_SYNCHRONIZER : kind_of_wait(reader, thread),
                             .lock = lock,
                             .timed = timed,
                             .shared = for_lock && waits_in(thread, READING)};
}

void thread_waits_describe(struct thread_reader *reader, struct report_thread *thread,
                           uint64_t vm_thread)
{
    const uint64_t waiting = vm_get(reader->vm, THREAD_WAITING_MONITOR, vm_thread);
    const uint64_t pending = vm_get(reader->vm, THREAD_PENDING_MONITOR, vm_thread);
    if (waiting)
        describe_waiting(reader, thread, waiting);
    else if (pending)
        describe_entering(reader, thread, pending);
    else if (thread->java.is_virtual) /* It has a carrier for a moment after it has been queued. */
        thread_waits_describe_unmounted(reader, thread);
    else
        describe_parking(reader, thread);
}

/* The JVM leaves a thread runnable when it makes it wait for its own ends. From JDK 26 a virtual
 * thread unmounts instead, as if it had called Object.wait. */
void thread_waits_find_class(struct thread_reader *reader, struct report_thread *thread)
{
    struct vm *vm = reader->vm;
    const struct report_java *platform = &(thread->java.carrier ?: thread)->java;
    if (thread->java.state == JAVA_RUNNABLE && !thread->java.mounted &&
        platform->activity == ACTIVITY_BLOCKED && thread_top_java_frame(thread) &&
        !vm_get(vm, THREAD_PENDING_MONITOR, platform->vm_thread))
        describe_class_wait(reader, thread, platform->vm_thread,
                            vm_get(vm, THREAD_WAITING_MONITOR, platform->vm_thread));
    else if (platform->is_virtual && platform->state == JAVA_IN_WAIT && !is_in_object_wait(thread))
        describe_class_wait(reader, thread, 0, vthread_monitor(reader, platform->thread_object));
}

/* One that has been woken to try for a monitor again is runnable, and still does not hold it. */
void thread_waits_describe_unmounted(struct thread_reader *reader, struct report_thread *thread)
{
    const uint64_t monitor = vthread_monitor(reader, thread->java.thread_object);
    if (!monitor)
        describe_parking(reader, thread);
    else if (is_in_object_wait(thread))
        describe_waiting(reader, thread, monitor);
    else if (thread->java.state == JAVA_BLOCKED || thread->java.state == JAVA_RUNNABLE)
        describe_entering(reader, thread, monitor);
}
