/* Threads that wait for another to finish a class's static initializer. */
#include "stacks/thread_reader.h"

enum { MAX_CLASSES = 1 << 18 };

static bool is_initialized_by_another(struct vm *vm, uint64_t klass, uint64_t vm_thread)
{
    const uint64_t initializer = vm_get(vm, KLASS_INITIALIZER, klass);
    return vm_get(vm, KLASS_STATE, klass) == vm_value(vm, KLASS_BEING_INITIALIZED) && initializer &&
           initializer != vm_thread;
}

/* A class's lock is an int[], except in the JDKs that have a state for linking: there it is no Java
 * object, and the thread does not record it. */
static bool may_await_class(struct thread_reader *reader, uint64_t monitor)
{
    if (!monitor)
        return vm_has(reader->vm, KLASS_BEING_LINKED);
    const struct klass *lock = oop_klass(reader->heap, monitors_object_of(reader->jvm, monitor));
    return lock && strcmp(lock->name, "[I") == 0;
}

/* JavaThread::_class_to_be_initialized (runtime/javaThread.hpp) is not exported. The only other
 * class near it is the one whose initializer the thread itself runs. */
static uint64_t find_in_thread(struct thread_reader *reader, uint64_t vm_thread)
{
    struct vm *vm = reader->vm;
    const struct range fields = vm_thread_tail(vm, vm_thread);
    for (uint64_t at = fields.start; vm_thread && at < fields.end; at += vm->word) {
        const struct klass *klass = klass_at(reader->heap, memory_word_or_zero(vm->memory, at));
        if (klass && klass->layout > 0 && is_initialized_by_another(vm, klass->address, vm_thread))
            return klass->address;
    }
    return 0;
}

/* java_lang_Class::init_lock (javaClasses.cpp) is a field that the JVM injects, each JDK in another
 * place. No other field of a class's mirror refers to an int[] that a thread could wait on. */
static bool has_init_lock(struct java_heap *heap, uint64_t klass, uint64_t lock)
{
    enum { MARK_BYTES = 8, MAX_MIRROR_BYTES = 512 };
    const uint64_t mirror = klass_mirror(heap, klass);
    const struct klass *of_mirror = oop_klass(heap, mirror);
    const int32_t size = of_mirror ? MIN(of_mirror->layout, MAX_MIRROR_BYTES) : 0;
    for (int32_t end = size & ~7; end > MARK_BYTES; end -= (int32_t)oop_size(heap)) {
        uint64_t field;
        if (oop_load(heap, mirror + (uint64_t)end - oop_size(heap), &field) && field &&
            oop_identity(heap, field) == lock)
            return true;
    }
    return false;
}

struct lock_search {
    struct thread_reader *reader;
    uint64_t vm_thread, lock;
    size_t classes_left;
};

/* Among `root` and all of its subclasses. */
static uint64_t find_in_tree(struct lock_search *search, uint64_t root)
{
    struct thread_reader *reader = search->reader;
    struct vm *vm = reader->vm;
    AUTO_VEC address_list pending = {0};
    uint64_t found = 0;
    VEC_PUSH(&pending, root);
    while (pending.count && !found && search->classes_left) {
        const uint64_t klass = pending.items[--pending.count];
        if (!klass)
            continue;
        search->classes_left--;
        if ((int32_t)vm_get(vm, KLASS_LAYOUT, klass) > 0 &&
            is_initialized_by_another(vm, klass, search->vm_thread) &&
            has_init_lock(reader->heap, klass, search->lock))
            found = klass;
        VEC_PUSH(&pending, klass == root ? 0 : vm_get(vm, KLASS_SIBLING, klass));
        VEC_PUSH(&pending, vm_get(vm, KLASS_SUBCLASS, klass));
    }
    return found;
}

/* A thread up to JDK 11, and an unmounted one, records only the lock, which does not name its
 * class. That is mostly one whose initializer runs, or a subclass that waits for it. A class that
 * waits for an interface's initializer is found only among all classes, which costs a read of each.
 */
static uint64_t find_by_lock(struct thread_reader *reader, uint64_t vm_thread, uint64_t lock)
{
    struct lock_search search = {reader, vm_thread, oop_identity(reader->heap, lock), MAX_CLASSES};
    VEC_EACH (klass, &reader->jvm->initializers) {
        const uint64_t found = find_in_tree(&search, *klass);
        if (found)
            return found;
    }
    const struct klass *array = oop_klass(reader->heap, lock);
    return array && reader->jvm->initializers.count
               ? find_in_tree(&search, vm_get(reader->vm, KLASS_SUPER, array->address))
               : 0;
}

uint64_t class_init_awaited(struct thread_reader *reader, uint64_t vm_thread, uint64_t monitor,
                            bool *recorded)
{
    *recorded = false;
    if (!may_await_class(reader, monitor))
        return 0;
    const uint64_t klass = find_in_thread(reader, vm_thread);
    const uint64_t lock = monitors_object_of(reader->jvm, monitor);
    *recorded = klass != 0;
    if (klass || !lock || heap_is_sliding(reader->heap))
        return klass;
    /* Many threads may wait for one class. */
    uint64_t *known = addrmap_find(&reader->class_of_lock, monitor);
    if (!known) {
        known = addrmap_add(&reader->class_of_lock, monitor, sizeof *known);
        *known = find_by_lock(reader, vm_thread, lock);
    }
    return *known;
}

uint64_t class_init_thread(struct thread_reader *reader, uint64_t mirror)
{
    return vm_get(reader->vm, KLASS_INITIALIZER, klass_of_mirror(reader->heap, mirror));
}
