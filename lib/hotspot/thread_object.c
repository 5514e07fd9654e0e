/* What a java.lang.Thread and its JavaThread say: name, state, and what the thread waits for. */
#include "hotspot/objects.h"

enum { KERNEL_NAME_LENGTH = 15, VIRTUAL_PRIORITY = 5 };

/* Thread.threadStatus is made of the state bits of JVMTI. */
static enum java_state state_of_status(uint64_t status)
{
    static const struct {
        uint16_t status;
        enum java_state state;
    } STATES[] = {
        {0x000, JAVA_NEW},      {0x005, JAVA_RUNNABLE},     {0x401, JAVA_BLOCKED},
        {0x0e1, JAVA_SLEEPING}, {0x191, JAVA_IN_WAIT},      {0x1a1, JAVA_IN_TIMED_WAIT},
        {0x291, JAVA_PARKED},   {0x2a1, JAVA_TIMED_PARKED}, {0x002, JAVA_TERMINATED},
    };
    for (size_t i = 0; i < ARRAY_SIZE(STATES); i++)
        if (STATES[i].status == status)
            return STATES[i].state;
    return JAVA_UNKNOWN;
}

/* An odd JavaThreadState is a transition, which the JVM's own code makes. */
static enum java_activity activity_of_state(uint64_t state)
{
    static const enum java_activity ACTIVITIES[] = {
        [4] = ACTIVITY_NATIVE, [5] = ACTIVITY_VM, [6] = ACTIVITY_VM,       [7] = ACTIVITY_VM,
        [8] = ACTIVITY_JAVA,   [9] = ACTIVITY_VM, [10] = ACTIVITY_BLOCKED, [11] = ACTIVITY_VM,
    };
    return state < ARRAY_SIZE(ACTIVITIES) ? ACTIVITIES[state] : ACTIVITY_UNKNOWN;
}

/* JDK 19 moved some fields of a platform thread into a holder. */
static bool read_moved_field(struct heap *heap, uint64_t object, enum java_field own,
                             enum java_field held, size_t width, uint64_t *out)
{
    return field_uint(heap, object, own, width, out) ||
           field_uint(heap, field_object(heap, object, JF_THREAD_HOLDER), held, width, out);
}

static enum java_state platform_state(struct heap *heap, uint64_t object)
{
    uint64_t status;
    return read_moved_field(heap, object, JF_THREAD_STATUS, JF_HOLDER_STATUS, 4, &status)
               ? state_of_status(status)
               : JAVA_UNKNOWN;
}

bool thread_object_has_ended(struct heap *heap, uint64_t object)
{
    return heap->phase != GC_SLIDING && platform_state(heap, object) == JAVA_TERMINATED;
}

uint64_t thread_object_vm_thread(struct heap *heap, uint64_t object)
{
    uint64_t vm_thread;
    field_uint(heap, object, JF_THREAD_VM_THREAD, heap->vm->word, &vm_thread);
    return vm_thread;
}

/* A virtual thread that acts as its carrier parks in the carrier's name. */
uint64_t thread_object_blocker(struct heap *heap, const struct report_thread *thread)
{
    const struct report_thread *carrier = thread->java.carrier;
    const uint64_t current =
        carrier ? oop_in_vm_field(heap, THREAD_VTHREAD, carrier->java.vm_thread, true)
                : thread->java.thread_object;
    return field_object(heap, current, JF_THREAD_BLOCKER);
}

/* The object points back at its JavaThread, except while the thread starts and ends. */
static uint64_t proven_object(struct heap *heap, uint64_t vm_thread)
{
    const uint64_t object =
        oop_in_vm_field(heap, THREAD_OBJECT, vm_thread, oop_is_handle(heap, THREAD_OBJECT));
    const uint64_t back = thread_object_vm_thread(heap, object);
    return back == vm_thread || (!back && heap->phase == GC_IDLE) ? object : 0;
}

/* In a full collection the reference may lead to any other string, so the kernel's name must vouch
 * for it. The JVM gives the kernel the first bytes of the name. */
static void read_name(struct heap *heap, struct report_thread *thread)
{
    const char *name =
        java_string_text(heap, field_object(heap, thread->java.thread_object, JF_THREAD_NAME));
    if (name && (heap->phase != GC_SLIDING ||
                 (thread->name && strncmp(name, thread->name, KERNEL_NAME_LENGTH) == 0)))
        thread->name = name;
}

static void set_monitor_wait(struct heap *heap, struct report_thread *thread,
                             enum lock_action action, uint64_t monitor)
{
    const uint64_t object = monitors_object_of(heap, monitor);
    thread->wait = (struct report_wait){.kind = WAIT_MONITOR,
                                        .lock = monitors_describe_lock(heap, action, object),
                                        .monitor = monitor};
}

/* A frame lists the monitor that it is entering as if it held it already. */
static void describe_entering(struct heap *heap, struct report_thread *thread, uint64_t monitor)
{
    set_monitor_wait(heap, thread, LOCK_WAITING_TO_LOCK, monitor);
    const struct report_frame *top = monitors_top_frame(thread);
    for (uint32_t i = 0; top && i < top->lock_count; i++) {
        if (top->locks[i].action != LOCK_LOCKED)
            continue;
        if (top->locks[i].address == thread->wait.lock.address || heap->phase == GC_SLIDING)
            top->locks[i].action = LOCK_WAITING_TO_LOCK;
        return;
    }
}

static bool is_in_object_wait(const struct report_thread *thread)
{
    const struct report_frame *top = monitors_top_frame(thread);
    return top && top->function && starts_with(top->function, "java.lang.Object.wait");
}

static void word_as_relock(const struct report_thread *thread, uint64_t address)
{
    for (size_t i = 0; i < thread->frame_count; i++) {
        for (uint32_t j = 0; j < thread->frames[i].lock_count; j++) {
            struct report_lock *lock = &thread->frames[i].locks[j];
            lock->worded_as_relock = lock->action == LOCK_LOCKED && lock->address == address;
        }
    }
}

static void describe_waiting(struct heap *heap, struct report_thread *thread, uint64_t monitor)
{
    const bool notified = thread->java.state == JAVA_BLOCKED;
    if (notified)
        set_monitor_wait(heap, thread, LOCK_WAITING_TO_RELOCK, monitor);
    if (!is_in_object_wait(thread))
        return;

    const enum lock_action action =
        notified && !vm_has(heap->vm, DUMP_LACKS_RELOCK) ? LOCK_WAITING_TO_RELOCK : LOCK_WAITING_ON;
    const struct report_lock lock =
        monitors_describe_lock(heap, action, monitors_object_of(heap, monitor));
    if (!lock.address)
        return;
    report_prepend_lock(heap->vm->report, monitors_top_frame(thread), lock);
    if (vm_has(heap->vm, DUMP_RELOCKS_IN_CALLER))
        word_as_relock(thread, lock.address);
}

static void describe_class_wait(struct heap *heap, struct report_thread *thread, uint64_t vm_thread,
                                uint64_t monitor)
{
    const uint64_t mirror = klass_mirror(heap, class_init_awaited(heap, vm_thread, monitor));
    struct report_lock lock = monitors_describe_lock(heap, LOCK_WAITING_ON, mirror);
    if (!lock.mirror_of)
        return;
    lock.class_initialization = true;
    thread->wait = (struct report_wait){.kind = WAIT_MONITOR, .lock = lock, .monitor = monitor};
    report_prepend_lock(heap->vm->report, monitors_top_frame(thread), lock);
}

/* Latches and semaphores are built like locks, but nobody ever owns them. */
static bool is_lock(struct heap *heap, uint64_t blocker, const char *class_name)
{
    return field_address(heap, blocker, JF_SYNCHRONIZER_OWNER) &&
           (starts_with(class_name, "java.util.concurrent.locks.") ||
            field_object(heap, blocker, JF_SYNCHRONIZER_OWNER));
}

static void describe_parking(struct heap *heap, struct report_thread *thread)
{
    const uint64_t blocker = thread_object_blocker(heap, thread);
    const struct report_lock lock = monitors_describe_lock(heap, LOCK_PARKING, blocker);
    if (!lock.class_name)
        return;
    struct report_frame *top = monitors_top_frame(thread);
    if (top)
        report_prepend_lock(heap->vm->report, top, lock);

    const bool timed = thread->java.state == JAVA_TIMED_PARKED;
    if ((timed || thread->java.state == JAVA_PARKED) && is_lock(heap, blocker, lock.class_name))
        thread->wait =
            (struct report_wait){.kind = WAIT_SYNCHRONIZER, .lock = lock, .timed = timed};
}

static void describe_waits(struct heap *heap, struct report_thread *thread, uint64_t vm_thread)
{
    const uint64_t waiting = vm_get(heap->vm, THREAD_WAITING_MONITOR, vm_thread);
    const uint64_t pending = vm_get(heap->vm, THREAD_PENDING_MONITOR, vm_thread);
    if (waiting)
        describe_waiting(heap, thread, waiting);
    else if (pending)
        describe_entering(heap, thread, pending);
    else
        describe_parking(heap, thread);

    /* The JVM leaves a thread runnable when it makes it wait for its own ends. */
    if (thread->java.state == JAVA_RUNNABLE && !pending && monitors_top_frame(thread) &&
        activity_of_state(vm_get(heap->vm, THREAD_STATE, vm_thread)) == ACTIVITY_BLOCKED)
        describe_class_wait(heap, thread, vm_thread, waiting);
}

/* One that has been woken to try for a monitor again is runnable, and still does not hold it. */
static void describe_unmounted_waits(struct heap *heap, struct report_thread *thread)
{
    const uint64_t monitor = vthread_monitor(heap, thread->java.thread_object);
    if (!monitor)
        describe_parking(heap, thread);
    else if (is_in_object_wait(thread))
        describe_waiting(heap, thread, monitor);
    else if (thread->java.state == JAVA_BLOCKED || thread->java.state == JAVA_RUNNABLE)
        describe_entering(heap, thread, monitor);
}

static void describe_virtual(struct heap *heap, struct report_thread *thread)
{
    struct report_java *java = &thread->java;
    java->is_virtual = java->daemon = true;
    java->priority = VIRTUAL_PRIORITY;
    java->described = field_uint(heap, java->thread_object, JF_THREAD_ID, 8, &java->id);
    java->state = vthread_own_state(heap, java->thread_object);
    read_name(heap, thread);

    const uint64_t carrier = field_object(heap, java->thread_object, JF_VTHREAD_CARRIER);
    const uint64_t vm_thread = thread_object_vm_thread(heap, carrier);
    if (!vm_thread || vthread_mounted_on(heap, vm_thread) != java->thread_object) {
        java->state = java->state ? java->state : JAVA_RUNNABLE;
        describe_unmounted_waits(heap, thread);
        return;
    }
    if (java->state == JAVA_UNKNOWN)
        java->state = platform_state(heap, carrier);
    describe_waits(heap, thread, vm_thread);
}

static void describe_platform(struct heap *heap, struct report_thread *thread)
{
    struct report_java *java = &thread->java;
    const uint64_t object = proven_object(heap, java->vm_thread);
    uint64_t priority, daemon;
    java->activity = activity_of_state(vm_get(heap->vm, THREAD_STATE, java->vm_thread));
    java->thread_object = object;
    java->state = platform_state(heap, object);
    java->described =
        java->state != JAVA_UNKNOWN && field_uint(heap, object, JF_THREAD_ID, 8, &java->id) &&
        read_moved_field(heap, object, JF_THREAD_PRIORITY, JF_HOLDER_PRIORITY, 4, &priority) &&
        read_moved_field(heap, object, JF_THREAD_DAEMON, JF_HOLDER_DAEMON, 1, &daemon);
    if (java->described) {
        java->priority = (int32_t)priority;
        java->daemon = daemon;
    }
    read_name(heap, thread);

    /* A carrier waits only on behalf of its virtual thread. */
    if (!java->mounted)
        describe_waits(heap, thread, java->vm_thread);
}

void thread_object_describe(struct heap *heap, struct report_thread *thread)
{
    if (thread->java.vm_thread)
        describe_platform(heap, thread);
    else
        describe_virtual(heap, thread);
}
