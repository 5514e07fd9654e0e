#include "base/mapping.h"

const struct mapping *mappings_find(const mapping_list *mappings, uint64_t address)
{
    const size_t below = VEC_COUNT_UP_TO(mappings, start, address);
    return below && address < mappings->items[below - 1].end ? &mappings->items[below - 1] : NULL;
}
