#include "base/ranges.h"

void ranges_add(range_set *set, uint64_t start, uint64_t end)
{
    if (start >= end)
        return;
    if (set->count && start >= VEC_LAST(set)->start && start <= VEC_LAST(set)->end)
        VEC_LAST(set)->end = MAX(VEC_LAST(set)->end, end);
    else
        VEC_PUSH(set, (struct range){start, end});
}

void ranges_normalize(range_set *set)
{
    VEC_SORT_BY(set, start);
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

static size_t first_ending_after(const range_set *set, uint64_t address)
{
    return VEC_COUNT_UP_TO(set, end, address);
}

void ranges_within(const range_set *set, struct range window, range_set *out)
{
    for (size_t i = first_ending_after(set, window.start);
         i < set->count && set->items[i].start < window.end; i++)
        ranges_add(out, MAX(set->items[i].start, window.start), MIN(set->items[i].end, window.end));
}

void ranges_without(const range_set *set, struct range window, range_set *out)
{
    for (size_t i = first_ending_after(set, window.start);
         i < set->count && set->items[i].start < window.end; i++) {
        ranges_add(out, window.start, set->items[i].start);
        window.start = set->items[i].end;
    }
    ranges_add(out, window.start, window.end);
}

void ranges_intersect(const range_set *first, const range_set *second, range_set *out)
{
    size_t j = first->count ? first_ending_after(second, first->items->start) : 0;
    for (size_t i = 0; i < first->count && j < second->count;) {
        const struct range left = first->items[i], right = second->items[j];
        ranges_add(out, MAX(left.start, right.start), MIN(left.end, right.end));
        i += left.end <= right.end;
        j += right.end <= left.end;
    }
}

void ranges_subtract(const range_set *from, const range_set *taken, range_set *out)
{
    size_t next = 0; /* In `taken`. Most ranges end before it, and need no search. */
    VEC_EACH (range, from) {
        if (next == taken->count || range->end <= taken->items[next].start) {
            ranges_add(out, range->start, range->end);
        } else {
            ranges_without(taken, *range, out);
            next = first_ending_after(taken, range->end);
        }
    }
}

void ranges_unite(const range_set *set, range_set *out)
{
    VEC_EACH (range, set)
        ranges_add(out, range->start, range->end);
    ranges_normalize(out);
}

bool ranges_cover(const range_set *set, struct range window)
{
    const struct range *found = ranges_find(set, window.start);
    return found && found->end >= window.end;
}
