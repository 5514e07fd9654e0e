/* Threads that wait for another to finish a class's static initializer. */
#include "hotspot/objects.h"

enum { MAX_THREAD_SIZE = 16 * 1024 };

static bool is_being_initialized(struct vm *vm, uint64_t klass)
{
    return vm_get(vm, KLASS_STATE, klass) == vm_value(vm, KLASS_BEING_INITIALIZED) &&
           vm_get(vm, KLASS_INITIALIZER, klass);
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

/* The JavaThread names the class in a field that is not exported, somewhere after one that is. No
 * other field there holds a class. */
uint64_t class_init_awaited(struct heap *heap, uint64_t vm_thread, uint64_t monitor)
{
    struct vm *vm = heap->vm;
    if (!may_await_class(heap, monitor))
        return 0;
    const uint64_t end = vm_thread + MIN(vm_value(vm, THREAD_SIZE), MAX_THREAD_SIZE);
    for (uint64_t at = vm_at(vm, THREAD_POLL_PC, vm_thread); at > vm_thread && at < end;
         at += vm->word) {
        const struct klass *klass = klass_at(heap, memory_word_or_zero(vm->memory, at));
        if (klass && klass->layout > 0 && is_being_initialized(vm, klass->address))
            return klass->address;
    }
    return 0;
}

uint64_t class_init_thread(struct heap *heap, uint64_t mirror)
{
    return vm_get(heap->vm, KLASS_INITIALIZER, klass_of_mirror(heap, mirror));
}
