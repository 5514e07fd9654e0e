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
