/* ZGC's coloured pointers and forwarding tables. ZGC mends a reference only when the program loads
 * it, so even in an idle JVM many lead to where an object used to be. */
#pragma once

#include "hotspot/vm.h"

enum { ZGC_YOUNG, ZGC_OLD, ZGC_GENERATIONS };

struct zgc {
    struct vm *vm;
    bool generational;
    uint64_t offset_mask, good_mask;
    uint64_t stale_mask;              /* With one generation. */
    uint64_t tables[ZGC_GENERATIONS]; /* A slot for each granule; one generation uses the first. */
    uint64_t forwarding_size;
};

void zgc_init(struct zgc *zgc, struct vm *vm, uint64_t collected_heap);

/* Where a coloured pointer's object is now; 0 if it is null, or is stale and there is no table. */
uint64_t zgc_load(const struct zgc *zgc, uint64_t pointer);

/* Generational ZGC leaves the colour off in frames. */
bool zgc_is_coloured(const struct zgc *zgc, uint64_t value);
/* Where the last relocation of a generation moved the object that was at `address`; else 0. */
uint64_t zgc_moved_to(const struct zgc *zgc, unsigned generation, uint64_t address);
