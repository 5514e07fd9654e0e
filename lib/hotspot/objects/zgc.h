/* ZGC's coloured pointers and forwarding tables. ZGC mends a reference only when the program loads
 * it, so even in an idle JVM many lead to where an object used to be. */
#pragma once

#include "hotspot/vm/vm.h"

enum { ZGC_YOUNG, ZGC_OLD, ZGC_GENERATIONS };

enum { ZGC_STACK_PARTS = 4 };

struct zgc_stack_part {
    uint64_t colour;
    uint64_t last_sp; /* Of its oldest frame; 0 if it has all the rest. */
};

struct zgc {
    struct vm *vm;
    /* `zgc_load` and `zgc_moved_to` change nothing, so with a thread-safe reader here they are too.
     */
    const struct memory *memory;
    bool generational;
    bool inverts_remap_bits; /* As on aarch64, where the address also has a fixed place. */
    bool tables_in_pages;
    uint64_t offset_mask, good_mask;
    uint64_t stale_mask;              /* With one generation. */
    uint64_t tables[ZGC_GENERATIONS]; /* A slot for each granule; one generation uses the first. */
    struct {
        uint64_t entries, count, start, shift;
    } forwarding; /* Offsets in a ZForwarding, or in a ZPage of its _forwarding, _virtual and _type.
                   */

    uint64_t watermark_offset; /* In a JavaThread; 0 until it is found. */
    uint64_t parts_thread; /* The last thread that was asked about, and its stack from the top. */
    struct zgc_stack_part parts[ZGC_STACK_PARTS];
};

/* Reads the masks and finds the forwarding tables of a ZCollectedHeap. */
void zgc_init(struct zgc *zgc, struct vm *vm, uint64_t collected_heap);

/* Where a coloured pointer's object is now; 0 if it is null, or is stale and there is no table. */
uint64_t zgc_load(const struct zgc *zgc, uint64_t pointer);

/* Generational ZGC leaves the colour off in frames. */
bool zgc_is_coloured(const struct zgc *zgc, uint64_t value);
/* The colour of a thread's frame at `sp`, or of the thread itself if that is 0. 0 if unknown. */
uint64_t zgc_stack_colour(struct zgc *zgc, uint64_t vm_thread, uint64_t sp);
/* False if the generation has not relocated since that colour was the good one. */
bool zgc_may_be_stale(const struct zgc *zgc, unsigned generation, uint64_t colour);
/* Where the last relocation of a generation moved the object that was at `address`; else 0. */
uint64_t zgc_moved_to(const struct zgc *zgc, unsigned generation, uint64_t address);
/* False if generational ZGC has no page at the address, so that whatever lies there is dead. */
bool zgc_may_be_in_use(const struct zgc *zgc, uint64_t address);
