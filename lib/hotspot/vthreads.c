/* A virtual thread: where it is mounted, and its state. */
#include "hotspot/objects.h"

/* The JVM's unexported record of a thread that is queued on a monitor names it in its fifth word.
 */
enum { WAITER_MONITOR_WORD = 4 };

uint64_t vthread_canonical(struct heap *heap, uint64_t object)
{
    uint64_t id;
    if (!field_address(heap, object, JF_VTHREAD_STATE) ||
        !field_uint(heap, object, JF_THREAD_ID, 8, &id))
        return 0;
    uint64_t *known = addrmap_find(&heap->vthreads, id);
    if (!known) {
        known = addrmap_add(&heap->vthreads, id, sizeof *known);
        *known = object;
    }
    return *known;
}

uint64_t vthread_mounted_on(struct heap *heap, uint64_t vm_thread)
{
    if (!vm_has(heap->vm, THREAD_VTHREAD))
        return 0;
    const uint64_t object = oop_in_vm_field(heap, THREAD_VTHREAD, vm_thread, true);
    if (heap->phase == GC_SLIDING &&
        thread_object_vm_thread(heap, field_object(heap, object, JF_VTHREAD_CARRIER)) != vm_thread)
        return 0;
    return vthread_canonical(heap, object);
}

/* The numbers change even between updates, so they come from the class's own constants. */
static void read_state_constants(struct heap *heap, uint64_t klass)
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
    heap->knows_vthread_states = true;
    for (size_t i = 0; i < ARRAY_SIZE(STATES); i++) {
        const uint64_t constant = field_static_address(heap, klass, STATES[i].name);
        uint64_t value;
        if (constant && memory_uint(heap->vm->memory, constant, 1, &value))
            heap->vthread_states[value] = STATES[i].state;
    }
}

enum java_state vthread_own_state(struct heap *heap, uint64_t vthread)
{
    /* Above the low byte is only the flag for a suspension by a debugger. */
    uint64_t state;
    const struct klass *klass = oop_klass(heap, vthread);
    if (!klass || !field_uint(heap, vthread, JF_VTHREAD_STATE, 1, &state))
        return JAVA_UNKNOWN;
    if (!heap->knows_vthread_states)
        read_state_constants(heap, klass->address);
    return heap->vthread_states[state];
}

uint64_t vthread_monitor(struct heap *heap, uint64_t vthread)
{
    const struct vm *vm = heap->vm;
    uint64_t waiter;
    if (!field_uint(heap, vthread, JF_VTHREAD_WAITER, vm->word, &waiter) || !waiter)
        return 0;
    const uint64_t monitor =
        memory_word_or_zero(vm->memory, waiter + WAITER_MONITOR_WORD * vm->word);
    return oop_seems_locked(heap, monitors_object_of(heap, monitor)) ? monitor : 0;
}
