/* A virtual thread: where it is mounted, and its state. */
#include "stacks/thread_reader.h"

/* ObjectWaiter (runtime/objectMonitor.hpp), which is not exported, starts with _next, _prev,
 * _thread, _vthread and _monitor. */
enum { WAITER_MONITOR_WORD = 4 };

uint64_t vthread_canonical(struct thread_reader *reader, uint64_t object)
{
    uint64_t id;
    if (!field_address(reader->heap, object, JF_VTHREAD_STATE) ||
        !field_uint(reader->heap, object, JF_THREAD_ID, 8, &id))
        return 0;
    uint64_t *known = addrmap_find(&reader->vthreads, id);
    if (!known) {
        known = addrmap_add(&reader->vthreads, id, sizeof *known);
        *known = object;
    }
    return *known;
}

/* Up to JDK 23, a virtual thread acts as its carrier while it talks to a scheduler. The carrier
 * still names the continuation, whose task is a small closure over the virtual thread. */
static uint64_t vthread_of_continuation(struct thread_reader *reader, uint64_t carrier)
{
    enum { MAX_CLOSURE_SIZE = 32 };
    const uint64_t continuation = field_object(reader->heap, carrier, JF_THREAD_CONTINUATION);
    const uint64_t task = field_object(reader->heap, continuation, JF_CONTINUATION_TASK);
    const struct klass *klass = oop_klass(reader->heap, task);
    if (!klass || !starts_with(klass->name, "java.lang.VirtualThread$"))
        return 0;
    for (uint64_t at = reader->vm->word; at < MAX_CLOSURE_SIZE; at += oop_size(reader->heap)) {
        uint64_t captured;
        oop_load(reader->heap, task + at, &captured);
        const uint64_t own = field_object(reader->heap, captured, JF_VTHREAD_CONTINUATION);
        if (oop_identity(reader->heap, own) == oop_identity(reader->heap, continuation))
            return vthread_canonical(reader, captured);
    }
    return 0;
}

uint64_t vthread_mounted_on(struct thread_reader *reader, uint64_t vm_thread)
{
    if (!vm_has(reader->vm, THREAD_VTHREAD))
        return 0;
    const uint64_t current = oop_in_vm_field(reader->heap, THREAD_VTHREAD, vm_thread, true);
    if (heap_is_sliding(reader->heap) &&
        thread_object_vm_thread(reader, field_object(reader->heap, current, JF_VTHREAD_CARRIER)) !=
            vm_thread)
        return 0;
    const uint64_t vthread = vthread_canonical(reader, current);
    return vthread ? vthread : vthread_of_continuation(reader, current);
}

/* The numbers change even between updates, so they come from the class's own constants. */
static void read_state_constants(struct thread_reader *reader, uint64_t klass)
{
    static const struct {
        const char *name;
        enum java_state state;
    } STATES[] = {
        {"NEW", JAVA_NEW},
        {"PARKED", JAVA_PARKED},
        {"PINNED", JAVA_PARKED},
        {"TIMED_PARKED", JAVA_TIMED_PARKED},
        {"TIMED_PINNED", JAVA_TIMED_PARKED},
        {"BLOCKING", JAVA_BLOCKED},
        {"BLOCKED", JAVA_BLOCKED},
        {"WAIT", JAVA_IN_WAIT},
        {"TIMED_WAIT", JAVA_IN_TIMED_WAIT},
        {"TERMINATED", JAVA_TERMINATED},
    };
    reader->knows_vthread_states = true;
    for (size_t i = 0; i < ARRAY_SIZE(STATES); i++) {
        const uint64_t constant = field_static_address(reader->heap, klass, STATES[i].name);
        uint64_t value;
        if (!constant || !memory_uint(reader->vm->memory, constant, 1, &value))
            continue;
        reader->vthread_states[value] = STATES[i].state;
        reader->vthreads_record_timeouts |= STATES[i].state == JAVA_TIMED_PARKED;
    }
}

enum java_state vthread_own_state(struct thread_reader *reader, uint64_t vthread)
{
    /* Above the low byte is only the flag for a suspension by a debugger. */
    uint64_t state;
    const struct klass *klass = oop_klass(reader->heap, vthread);
    if (!klass || !field_uint(reader->heap, vthread, JF_VTHREAD_STATE, 1, &state))
        return JAVA_UNKNOWN;
    if (!reader->knows_vthread_states)
        read_state_constants(reader, klass->address);
    return reader->vthread_states[state];
}

enum java_state vthread_state(struct thread_reader *reader, const struct report_thread *thread)
{
    const enum java_state state = vthread_own_state(reader, thread->java.thread_object);
    if (state != JAVA_PARKED || reader->vthreads_record_timeouts)
        return state;
    for (size_t i = 0; i < thread->frame_count; i++) {
        const char *function = thread->frames[i].function;
        if (function && strcmp(function, "java.lang.VirtualThread.parkNanos") == 0)
            return JAVA_TIMED_PARKED;
    }
    return state;
}

uint64_t vthread_monitor(struct thread_reader *reader, uint64_t vthread)
{
    const struct vm *vm = reader->vm;
    uint64_t waiter;
    if (!field_uint(reader->heap, vthread, JF_VTHREAD_WAITER, vm->word, &waiter) || !waiter)
        return 0;
    const uint64_t monitor =
        memory_word_or_zero(vm->memory, waiter + WAITER_MONITOR_WORD * vm->word);
    return oop_seems_locked(reader->heap, monitors_object_of(reader->jvm, monitor)) ? monitor : 0;
}
