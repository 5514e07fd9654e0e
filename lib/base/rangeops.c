#include "base/rangeops.h"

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

void ranges_subtract(const range_set *from, const range_set *taken, range_set *out)
{
    VEC_EACH (range, from)
        ranges_without(taken, *range, out);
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
