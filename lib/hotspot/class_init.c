/* Threads that wait for another to finish a class's static initializer. */
#include "hotspot/objects.h"

static bool is_initialized_by_another(struct vm *vm, uint64_t klass, uint64_t vm_thread)
{
    const uint64_t initializer = vm_get(vm, KLASS_INITIALIZER, klass);
    return vm_get(vm, KLASS_STATE, klass) == vm_value(vm, KLASS_BEING_INITIALIZED) && initializer &&
           initializer != vm_thread;
}

/* A class's lock is an int[], except in the JDKs that have a state for linking: there it is no Java
 * object, and the thread does not record it. */
static bool may_await_class(struct heap *heap, uint64_t monitor)
{
    if (!monitor)
        return vm_has(heap->vm, KLASS_BEING_LINKED);
    const struct klass *lock = oop_klass(heap, monitors_object_of(heap, monitor));
    return lock && strcmp(lock->name, "[I") == 0;
}

/* The JavaThread names the class in a field that is not exported. The only other class there is
 * the one whose initializer the thread itself runs. */
uint64_t class_init_awaited(struct heap *heap, uint64_t vm_thread, uint64_t monitor)
{
    struct vm *vm = heap->vm;
    if (!may_await_class(heap, monitor))
        return 0;
    const struct range fields = vm_thread_tail(vm, vm_thread);
    for (uint64_t at = fields.start; at < fields.end; at += vm->word) {
        const struct klass *klass = klass_at(heap, memory_word_or_zero(vm->memory, at));
        if (klass && klass->layout > 0 && is_initialized_by_another(vm, klass->address, vm_thread))
            return klass->address;
    }
    return 0;
}

uint64_t class_init_thread(struct heap *heap, uint64_t mirror)
{
    return vm_get(heap->vm, KLASS_INITIALIZER, klass_of_mirror(heap, mirror));
}
