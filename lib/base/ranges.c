#include "base/ranges.h"

void ranges_add(range_set *set, uint64_t start, uint64_t end)
{
    if (start >= end)
        return;
    struct range *last = set->count ? VEC_LAST(set) : NULL;
    if (last && start >= last->start && start <= last->end)
        last->end = MAX(last->end, end);
    else
        VEC_PUSH(set, (struct range){start, end});
}

static int compare_starts(const void *left, const void *right)
{
    return compare_u64(((const struct range *)left)->start, ((const struct range *)right)->start);
}

void ranges_normalize(range_set *set)
{
    VEC_SORT(set, compare_starts);
    const size_t count = set->count;
    set->count = 0; /* Merging in place never overtakes the reading. */
    for (size_t i = 0; i < count; i++)
        ranges_add(set, set->items[i].start, set->items[i].end);
}

const struct range *ranges_find(const range_set *set, uint64_t address)
{
    const size_t below = VEC_COUNT_UP_TO(set, start, address);
    return below && address < set->items[below - 1].end ? &set->items[below - 1] : NULL;
}

uint64_t ranges_total(const range_set *set)
{
    uint64_t total = 0;
    VEC_EACH (range, set)
        total += range->end - range->start;
    return total;
}
