/* The whole names of the JVM's threads that are no Java threads. The kernel keeps 15 bytes. */
#include "stacks/thread_reader.h"

#include "process/vouch.h"

enum { MAX_OWN_THREADS = 4096, MAX_NAME = 64 /* NamedThread::max_name_len */ };

/* These are no NamedThreads: each class has its name in its code. */
static const char *const FIXED_NAMES[] = {
    "VM Periodic Task Thread", "AsyncLog Thread",        "JFR Thread Sampler",
    "JFR Sampler Thread",      "JFR CPU Sampler Thread",
};

static bool take_fixed_name(struct report_thread *thread)
{
    for (size_t i = 0; i < ARRAY_SIZE(FIXED_NAMES); i++) {
        if (kernel_name_fits(thread->name, FIXED_NAMES[i])) {
            thread->name = FIXED_NAMES[i];
            return true;
        }
    }
    return false;
}

/* Nothing says that this is a NamedThread, so its _name may point at anything. No more is read of
 * that than agrees with the kernel's name. */
static void take_given_name(struct vm *vm, uint64_t vm_thread, struct report_thread *thread)
{
    const uint64_t address = vm_get(vm, OWN_THREAD_NAME, vm_thread);
    char name[MAX_NAME];
    for (size_t i = 0; i < KERNEL_NAME_HEAD; i++)
        if (memory_uint_or_zero(vm->memory, address + i, 1) != (uint8_t)thread->name[i])
            return;
    if (!memory_string(vm->memory, address, name, sizeof name) ||
        !kernel_name_fits(thread->name, name))
        return;
    thread->name = arena_strdup(vm->names, name);
    vouch_for_name(vm->target, address, strlen(name) + 1, thread->name);
}

/* NonJavaThread::_the_list begins with its head, and _next is that class's only field
 * (runtime/nonJavaThread.hpp). */
static void follow_list(struct vm *vm, const struct addrmap *cut)
{
    if (!vm_has(vm, OWN_THREADS) || !vm_has(vm, OWN_THREAD_SIZE) || !vm_has(vm, OWN_THREAD_NAME))
        return;
    const uint64_t next_at = vm_value(vm, BASE_THREAD_SIZE);
    uint64_t vm_thread = memory_word_or_zero(vm->memory, vm_at(vm, OWN_THREADS, 0));
    for (size_t i = 0; vm_thread && i < MAX_OWN_THREADS; i++) {
        const uint64_t tid =
            vm_get(vm, THREAD_KERNEL_ID, vm_get(vm, THREAD_KERNEL_PART, vm_thread));
        struct report_thread **thread = addrmap_find(cut, tid);
        if (thread)
            take_given_name(vm, vm_thread, *thread);
        vm_thread = memory_word_or_zero(vm->memory, vm_thread + next_at);
    }
}

void own_names_restore(struct thread_reader *reader)
{
    struct addrmap cut = {0};
    bool any = false;
    VEC_EACH (each, &reader->report->threads) {
        struct report_thread *thread = *each;
        if (thread->is_java || !thread->name || strlen(thread->name) != KERNEL_NAME_LENGTH ||
            take_fixed_name(thread))
            continue;
        *(struct report_thread **)addrmap_add(&cut, (uint32_t)thread->tid, sizeof thread) = thread;
        any = true;
    }
    if (any)
        follow_list(reader->vm, &cut);
    addrmap_free(&cut);
}
