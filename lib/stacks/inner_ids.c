/* The ids that threads have inside a container. */
#include "stacks/thread_reader.h"

static int32_t id_at(const struct target *target, size_t thread, int64_t offset)
{
    const uint64_t pointer = target->threads.items[thread].thread_pointer;
    return pointer ? (int32_t)memory_uint_or_zero(&target->memory, pointer + (uint64_t)offset, 4)
                   : 0;
}

/* The C library keeps a thread's id near its thread pointer. The Java threads show where. */
static bool holds_ids(const struct target *target, const struct java_thread *const *pairs,
                      int64_t offset)
{
    for (size_t i = 0; i < target->threads.count; i++)
        if (pairs[i] && id_at(target, i, offset) != pairs[i]->tid)
            return false;
    return true;
}

void inner_ids_restore(const struct target *target, const struct java_thread *const *pairs,
                       struct report *report)
{
    /* The first words hold the stack guard, which must not get into a pack. */
    enum { FIRST_WORDS = 16, CONTROL_BLOCK_REACH = 2048 };
    bool differ = false;
    for (size_t i = 0; i < target->threads.count; i++)
        differ |= pairs[i] && pairs[i]->tid && pairs[i]->tid != target->threads.items[i].tid;
    /* The block follows the pointer on x86, and precedes it on aarch64. */
    const int64_t step = target->arch->has_link_register ? -4 : 4;
    int64_t offset = FIRST_WORDS * step;
    while (differ && llabs(offset) < CONTROL_BLOCK_REACH && !holds_ids(target, pairs, offset))
        offset += step;
    if (!differ || llabs(offset) == CONTROL_BLOCK_REACH)
        return;
    for (size_t i = 0; i < target->threads.count; i++) {
        struct report_thread *thread = report->threads.items[i];
        const int32_t inner = id_at(target, i, offset);
        if (inner <= 0)
            continue;
        if (thread->tid == report->process.pid && !report->process.host_pid) {
            report->process.host_pid = thread->tid;
            report->process.pid = inner;
        }
        thread->host_tid = thread->tid;
        thread->tid = inner;
    }
}
