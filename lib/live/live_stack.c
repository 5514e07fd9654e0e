/* Which bytes of memory are a stopped thread's stack. */

#include "live/live_process.h"

enum {
    /* No C library makes a smaller stack, so there is no guard this near to its top. */
    SMALLEST_STACK = 12 * 1024,
    /* HotSpot's limit for -Xss. A longer one counts as a coroutine's. */
    LARGEST_STACK = 1024 * 1024 * 1024,
    /* glibc's description of a thread, the largest, has 2,304 bytes. */
    DESCRIPTOR_REACH = 2560,
};

static bool adjoins_previous(const mapping_list *mappings, const struct mapping *mapping)
{
    return mapping > mappings->items && mapping[-1].end == mapping->start;
}

/* The accessible memory that reaches down from `top`, which mlock or madvise may have split. */
static struct range stack_below(const mapping_list *mappings, uint64_t top, bool *guarded)
{
    const struct mapping *mapping = mappings_find(mappings, top - 1);
    if (!mapping)
        return (struct range){0};
    while (adjoins_previous(mappings, mapping) && mapping[-1].writable && !mapping[-1].inode)
        mapping--;
    *guarded = adjoins_previous(mappings, mapping) && !mapping[-1].readable;
    return (struct range){mapping->start, top};
}

static bool stack_has(const struct target *target, struct range stack, uint64_t sp)
{
    if (sp >= stack.end || stack.end - sp > LARGEST_STACK)
        return false;
    if (sp >= stack.start)
        return stack.end - sp <= SMALLEST_STACK ||
               !pagemap_has_guard(process_pagemap(target), (struct range){sp, stack.end});
    const struct mapping *mapping = mappings_find(&target->mappings, sp);
    return stack.start - sp <= MAX_OVERSHOOT && !(mapping && mapping->writable);
}

/* A thread library describes a thread next to where its thread pointer points, and there keeps the
 * start and size of the block that holds its stack. Returns that start, or 0. */
static uint64_t recorded_stack_start(const struct target *target, uint64_t thread_pointer)
{
    const uint8_t word = target->arch->word_size;
    uint64_t at = thread_pointer - DESCRIPTOR_REACH, lowest = 0;
    for (uint64_t next = memory_word_or_zero(&target->memory, at);
         at != thread_pointer + DESCRIPTOR_REACH; at += word) {
        const uint64_t start = next;
        next = memory_word_or_zero(&target->memory, at + word);
        const uint64_t end = start + next;
        if (start && start < thread_pointer - SMALLEST_STACK &&
            end - thread_pointer < MAX_FOREIGN_STACK && end > start &&
            mappings_find(&target->mappings, start) && (!lowest || start < lowest))
            lowest = start;
    }
    return lowest;
}

/* The stack that the thread was born with, if sp is on it.
 *
 * A thread library puts the thread's own storage at the top of its stack. The mapping's end is no
 * guide, since the kernel joins it with whatever lies above. */
static bool find_own_stack(const struct target *target, const struct thread *thread, uint64_t sp,
                           struct range *out)
{
    bool guarded = false;
    *out = stack_below(&target->mappings, thread->thread_pointer, &guarded);
    /* With no guard below it, it may be joined with a coroutine's stack and all that is between. */
    if (range_contains(*out, sp) && out->end - sp > MAX_FOREIGN_STACK)
        out->start = MAX(out->start, recorded_stack_start(target, thread->thread_pointer));
    /* The first thread has its storage elsewhere, unless another thread forked it. */
    if ((guarded || thread->tid != target->process.pid) && stack_has(target, *out, sp))
        return true;
    *out = stack_below(&target->mappings, process_facts(target)->start_stack, &guarded);
    return stack_has(target, *out, sp);
}

void live_stack_find(const struct target *target, const struct thread *thread, range_set *out)
{
    const struct arch *arch = target->arch;
    uint64_t sp = thread->registers.values[arch->sp];
    for (int i = 0; i < MAX_STACK_SWITCHES && sp > arch->red_zone; i++) {
        struct range stack;
        if (find_own_stack(target, thread, sp, &stack)) {
            ranges_add(out, MAX(stack.start, sp - arch->red_zone), stack.end);
            return;
        }
        stack = foreign_stack_in_use(target, thread, &sp);
        ranges_add(out, stack.start, stack.end);
    }
}
