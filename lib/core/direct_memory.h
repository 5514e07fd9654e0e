/* A stored core's memory as plain pointers, for analyses that read all of a heap.
 *
 * Unlike `struct memory` it copies nothing and changes no state, so any number of threads may read
 * at once. Only a full core offers it: what is read here cannot reach a small core or a pack. The
 * bytes are as untrusted as any, and need not be aligned (gcore aligns no segment). */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/ranges.h"

struct target;

/* Addresses of the process whose bytes lie side by side in the core. */
struct direct_extent {
    uint64_t start, end;
    const uint8_t *bytes;
};

struct direct_memory {
    VEC(struct direct_extent) extents; /* Sorted, without overlaps. All other memory is unknown. */

    /* Private. For each granule of `span`, and one more, how many extents end before it begins. */
    uint32_t *granules;
    unsigned granule_shift;
    struct range span;
    struct span file;
};

/* False, with the reason, for a live process, a recording, a --stacks core and a pack. */
bool direct_memory_is_offered(const struct target *target, struct error *error);

/* Maps what the core holds of `wanted`; of a seekable zstd file it first unpacks those frames. It
 * fails, and says why, unless that is offered. The file must
 * not shrink while it is mapped. */
bool direct_memory_open(const struct target *target, struct range wanted, struct direct_memory *out,
                        struct error *error);
/* The same for several ranges, which are sorted. */
bool direct_memory_open_set(const struct target *target, const range_set *wanted,
                            struct direct_memory *out, struct error *error);
/* Ends the life of every pointer into it. A zeroed one is allowed. */
void direct_memory_close(struct direct_memory *memory);

/* The extent that holds the address, or NULL. */
static inline const struct direct_extent *direct_memory_find(const struct direct_memory *memory,
                                                             uint64_t address)
{
    if (!range_contains(memory->span, address))
        return NULL;
    const uint32_t *granule =
        &memory->granules[(address - memory->span.start) >> memory->granule_shift];
    const struct direct_extent *extents = memory->extents.items;
    uint32_t first = granule[0];
    for (uint32_t last = granule[1]; first < last;) {
        const uint32_t middle = first + (last - first) / 2;
        if (extents[middle].end <= address)
            first = middle + 1;
        else
            last = middle;
    }
    return extents[first].start <= address ? &extents[first] : NULL;
}

/* The bytes in place; NULL unless all of them lie in one extent. */
static inline const uint8_t *direct_memory_at(const struct direct_memory *memory, uint64_t address,
                                              uint64_t size)
{
    const struct direct_extent *extent = direct_memory_find(memory, address);
    return extent && size <= extent->end - address ? extent->bytes + (address - extent->start)
                                                   : NULL;
}

/* Copies bytes that may lie in several extents. False unless every byte was there. */
bool direct_memory_read(const struct direct_memory *memory, uint64_t address, void *out,
                        size_t size);
