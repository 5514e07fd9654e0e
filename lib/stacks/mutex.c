#include "stacks/mutex.h"

#include "base/addrmap.h"

/* A pthread_mutex_t begins with five 32-bit words. The last two trade places on 32-bit CPUs. */
enum { WORD_LOCK, WORD_COUNT, WORD_OWNER, WORD_USERS, WORD_KIND };

enum {
    LOCK_CONTENDED = 2,
    LOCK_TID_MASK = 0x3fffffff, /* Robust and priority-inheriting kinds keep the owner here too. */
    LOCK_HAS_WAITERS_BIT = 31,
    MAX_TID = 1 << 22,
    MAX_USERS = 1 << 20,
    THREAD_STATE_JOINABLE = 2,
};

enum {
    KIND_TYPE_MASK = 3,
    KIND_RECURSIVE = 1,
    KIND_HOLDS_TID = 16 | 32,
    KIND_KNOWN_BITS = KIND_TYPE_MASK | KIND_HOLDS_TID | 128 | 256 | 512, /* Shared; elision. */
};

/* UINT32_MAX, which no field holds, if it is unreadable. */
static uint32_t read_field(const struct memory *memory, uint64_t mutex, uint64_t index)
{
    uint64_t value;
    return memory_uint(memory, mutex + index * sizeof(uint32_t), sizeof(uint32_t), &value)
               ? (uint32_t)value
               : UINT32_MAX;
}

/* The owner's tid, or 0 if there is no held mutex at the address.
 *
 * Condition variables, semaphores and libc's inner locks sleep on a futex too, and the stack may
 * have no symbols. So a mutex is told by all of its fields agreeing that it is held. Rust keeps the
 * guarded data right behind such a futex, so reading stops at the first field that disagrees. */
static uint32_t read_owner(const struct memory *memory, uint64_t address)
{
    if (!address || address % memory->word_size)
        return 0;
    const uint32_t lock = read_field(memory, address, WORD_LOCK);
    if (lock != LOCK_CONTENDED && !(lock >> LOCK_HAS_WAITERS_BIT))
        return 0;
    const bool wide = memory->word_size == 8;
    const uint32_t kind = read_field(memory, address, wide ? WORD_KIND : WORD_USERS);
    if (kind & ~(uint32_t)KIND_KNOWN_BITS)
        return 0;
    const uint32_t users = read_field(memory, address, wide ? WORD_USERS : WORD_KIND);
    if (!users || users > MAX_USERS)
        return 0;
    const uint32_t owner = read_field(memory, address, WORD_OWNER);
    if (!owner || owner > MAX_TID)
        return 0;
    const uint32_t count = read_field(memory, address, WORD_COUNT);
    const bool is_held =
        kind & KIND_HOLDS_TID
            ? (lock & LOCK_TID_MASK) == owner && count
            : lock == LOCK_CONTENDED && (count != 0) == ((kind & KIND_TYPE_MASK) == KIND_RECURSIVE);
    return is_held ? owner : 0;
}

/* The caller of libc, where that is native code too. */
static struct source_frame *locking_frame(const struct report_thread *thread)
{
    const char *libc = thread->frames[0].module;
    for (size_t i = 1; libc && i < thread->frame_count && thread->frames[i].kind == FRAME_NATIVE;
         i++)
        if (thread->frames[i].module && strcmp(thread->frames[i].module, libc) != 0)
            return &thread->frames[i];
    return &thread->frames[0];
}

/* NULL for a thread that has ended, or is in another process. */
static const size_t *find_thread(const struct target *target, const struct report *report,
                                 struct addrmap *by_tid, uint32_t tid)
{
    for (size_t i = by_tid->table ? target->threads.count : 0; i < target->threads.count; i++)
        *(size_t *)addrmap_add(by_tid, (uint32_t)report->threads.items[i]->tid, sizeof i) = i;
    return addrmap_find(by_tid, tid);
}

/* On its way to sleep for a Java lock, a thread briefly holds a mutex of the JVM's, which the
 * lock's owner may want in order to wake it. That would look like a cycle. */
static bool holds_only_in_passing(const struct report_thread *owner)
{
    const enum wait_kind kind = thread_running_on(owner)->wait.kind;
    return kind != WAIT_NONE && !owner->in_futex;
}

/* The kernel clears a thread's id in its struct pthread (glibc's descr.h) when the thread ends, and
 * pthread_join sleeps on that word. The structure lies at the thread pointer. A thread that was
 * left asleep has no known thread pointer, but the structure is also at the top of its stack. */
static bool is_id_of(const struct target *target, const struct thread *thread, uint64_t address)
{
    enum { REACH = 4096 };
    if (thread->thread_pointer)
        return address - (thread->thread_pointer - REACH) < 2 * REACH;
    const uint64_t sp = thread->registers.values[target->arch->sp];
    const struct mapping *stack = mappings_find(&target->mappings, sp);
    return stack && address > sp && stack == mappings_find(&target->mappings, address);
}

/* Since glibc 2.43 it sleeps on `joinstate` instead, which names no thread. On x86-64 the structure
 * begins with its own address, which proves the place. That is read only at the top of a stack. */
static const struct report_thread *joined_by_state(const struct target *target,
                                                   const struct report *report, uint64_t address)
{
    enum { JOINSTATE_OFFSET = 0x628, STACK_TOP = 4096 };
    const uint64_t pthread = address - JOINSTATE_OFFSET;
    const struct mapping *stack = mappings_find(&target->mappings, address);
    if (target->arch->id != ARCH_X86_64 || !stack || stack->end - pthread > STACK_TOP)
        return NULL;
    for (size_t i = 0; i < target->threads.count; i++)
        if (is_id_of(target, &target->threads.items[i], address))
            return memory_word_or_zero(&target->memory, pthread) == pthread
                       ? report->threads.items[i]
                       : NULL;
    return NULL;
}

static void find_join(const struct target *target, struct report *report, struct addrmap *by_tid,
                      size_t index)
{
    const struct thread *thread = &target->threads.items[index];
    struct report_thread *waiter = thread_running_on(report->threads.items[index]);
    if (!report->threads.items[index]->in_futex || waiter->wait.kind != WAIT_NONE)
        return;
    const uint32_t tid = read_field(&target->memory, thread->futex_address, WORD_LOCK);
    const size_t *joined = tid && tid <= MAX_TID ? find_thread(target, report, by_tid, tid) : NULL;
    const struct report_thread *owner = NULL;
    if (joined && is_id_of(target, &target->threads.items[*joined], thread->futex_address))
        owner = report->threads.items[*joined];
    else if (tid == THREAD_STATE_JOINABLE)
        owner = joined_by_state(target, report, thread->futex_address);
    if (owner)
        waiter->wait = (struct report_wait){
            .kind = WAIT_PTHREAD_JOIN,
            .lock = {.address = thread->futex_address, .class_name = "pthread_t"},
            .timed = thread->futex_timed,
            .owner = owner};
}

/* Its mutexes have another layout. */
static bool uses_musl(const struct target *target)
{
    VEC_EACH (module, &target->modules)
        if (module->path && starts_with(lbasename(module->path), "ld-musl-"))
            return true;
    return false;
}

void mutex_waits_find(const struct target *target, struct report *report)
{
    if (uses_musl(target))
        return;
    struct addrmap by_tid = {0};
    for (size_t i = 0; i < target->threads.count; i++) {
        const struct thread *thread = &target->threads.items[i];
        const uint32_t tid = report->threads.items[i]->in_futex
                                 ? read_owner(&target->memory, thread->futex_address)
                                 : 0;
        if (!tid) {
            find_join(target, report, &by_tid, i);
            continue;
        }
        const size_t *owner = find_thread(target, report, &by_tid, tid);
        const bool owner_known = owner && !holds_only_in_passing(report->threads.items[*owner]);
        const struct frame_lock lock = {.action = LOCK_WAITING_TO_LOCK,
                                        .address = thread->futex_address,
                                        .class_name = "pthread_mutex_t"};
        struct report_thread *waiter = thread_running_on(report->threads.items[i]);
        waiter->wait = (struct report_wait){
            .kind = WAIT_PTHREAD_MUTEX,
            .lock = lock,
            .timed = thread->futex_timed,
            .owner = owner_known ? thread_running_on(report->threads.items[*owner]) : NULL};
        if (waiter->frame_count)
            report_prepend_lock(report, locking_frame(waiter), lock);
    }
    report->mutexes_checked = true;
    addrmap_free(&by_tid);
}
