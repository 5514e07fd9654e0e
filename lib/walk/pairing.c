#include "walk/pairing.h"

static int compare_stacks(const void *left, const void *right)
{
    return compare_u64(((const struct java_thread *)left)->stack.start,
                       ((const struct java_thread *)right)->stack.start);
}

/* Stacks come first: a debugger outside the JVM's pid namespace records other thread ids. */
const struct java_thread **pairing_find(const struct target *target, java_thread_list *java)
{
    const struct java_thread **pairs = xcalloc(target->threads.count + 1, sizeof *pairs);
    AUTO_FREE bool *paired = xcalloc(java->count + 1, sizeof *paired);
    bool ids_agree = true;
    VEC_SORT(java, compare_stacks);
    for (size_t i = 0; i < target->threads.count; i++) {
        const struct thread *thread = &target->threads.items[i];
        const uint64_t sp = thread->registers.values[target->arch->sp];
        const size_t below = VEC_COUNT_UP_TO(java, stack.start, sp);
        if (below && !paired[below - 1] && range_contains(java->items[below - 1].stack, sp)) {
            pairs[i] = &java->items[below - 1];
            paired[below - 1] = true;
            ids_agree &= pairs[i]->tid == thread->tid;
        }
    }
    /* The rest are on a signal stack, or have no registers. */
    struct addrmap by_id = {0};
    for (size_t i = 0; ids_agree && i < java->count; i++)
        if (!paired[i])
            *(size_t *)addrmap_add(&by_id, (uint32_t)java->items[i].tid, sizeof i) = i;
    for (size_t i = 0; i < target->threads.count; i++) {
        const size_t *index = addrmap_find(&by_id, (uint32_t)target->threads.items[i].tid);
        if (!pairs[i] && index)
            pairs[i] = &java->items[*index];
    }
    addrmap_free(&by_id);
    return pairs;
}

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

void pairing_restore_ids(const struct target *target, const struct java_thread *const *pairs,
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
