#include "walk/pairing.h"

static int compare_stacks(const void *left, const void *right)
{
    return compare_u64(((const struct java_thread *)left)->stack.start,
                       ((const struct java_thread *)right)->stack.start);
}

static uint64_t sp_of(const struct target *target, size_t thread)
{
    return target->threads.items[thread].registers.values[target->arch->sp];
}

/* Returns how many native threads stand on a Java thread's stack. */
static size_t pair_by_stack(const struct target *target, const java_thread_list *java,
                            const struct java_thread **pairs)
{
    AUTO_FREE bool *paired = xcalloc(java->count + 1, sizeof *paired);
    size_t count = 0;
    for (size_t i = 0; i < target->threads.count; i++) {
        const uint64_t sp = sp_of(target, i);
        const size_t below = VEC_COUNT_UP_TO(java, stack.start, sp);
        if (below && !paired[below - 1] && range_contains(java->items[below - 1].stack, sp)) {
            pairs[i] = &java->items[below - 1];
            paired[below - 1] = true;
            count++;
        }
    }
    return count;
}

/* Returns how many of the pairs the stacks confirm. The others are on a signal stack, or have no
 * registers. Where an id has been used again, the stack decides. */
static size_t pair_by_id(const struct target *target, const java_thread_list *java,
                         const struct java_thread **pairs)
{
    struct addrmap by_id = {0};
    size_t confirmed = 0;
    for (size_t i = 0; i < target->threads.count; i++)
        *(size_t *)addrmap_add(&by_id, (uint32_t)target->threads.items[i].tid, sizeof i) = i;
    VEC_EACH (thread, java) {
        const size_t *index = addrmap_find(&by_id, (uint32_t)thread->tid);
        const bool on_stack = index && range_contains(thread->stack, sp_of(target, *index));
        if (index && (on_stack || !pairs[*index]))
            pairs[*index] = thread;
        confirmed += on_stack;
    }
    addrmap_free(&by_id);
    return confirmed;
}

/* Ids come first, since libc gives the stack of a thread that ended while attached to the next new
 * one. But a debugger outside the JVM's pid namespace records other ids, and then only stacks tell.
 */
const struct java_thread **pairing_find(const struct target *target, java_thread_list *java)
{
    const struct java_thread **by_id = xcalloc(target->threads.count + 1, sizeof *by_id);
    const struct java_thread **by_stack = xcalloc(target->threads.count + 1, sizeof *by_stack);
    VEC_SORT(java, compare_stacks);
    const bool ids_agree =
        2 * pair_by_id(target, java, by_id) >= pair_by_stack(target, java, by_stack);
    free(ids_agree ? by_stack : by_id);
    return ids_agree ? by_id : by_stack;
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
