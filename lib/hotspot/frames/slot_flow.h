/* What the slots of a method's local variables hold at one bytecode, by data flow.
 *
 * The JVM stores no such map for interpreted frames. It derives one when it collects
 * (oops/generateOopMap.cpp), and updates only the slots that hold a reference on every path, so any
 * other can hold a stale pointer. Its compilers drop the variables that no path reads again
 * (compiler/methodLiveness.cpp), and deoptimization puts zeros in their place. */
#pragma once

#include "hotspot/frames/bytecodes.h"

enum { SLOTS_IN_WINDOW = 64 };

/* A bit for each slot of a window. A long or a double has that of its first slot. */
struct slot_kinds {
    uint64_t of[SLOT_KINDS];
};

struct slot_facts {
    struct slot_kinds kinds; /* On every path. */
    uint64_t live;           /* These the compilers keep. */
    uint64_t assigned;       /* Somewhere in the method. */
    bool is_followed;
};

/* An ExceptionTableElement, in bcis. */
struct handler {
    uint16_t start, end, target, catch_type;
};

struct flow_question {
    const struct bytecode_graph *graph;
    const struct handler *handlers;
    size_t handler_count;
    uint32_t bci;
    uint32_t first_slot; /* Of the window. */
    struct slot_kinds parameters;
};

/* Where the flow cannot be followed, it still knows the parameters that are never assigned. */
struct slot_facts slot_flow(struct vm *vm, const struct flow_question *question);

/* The bit of a slot in the window from `first_slot` on, or 0 outside it. */
static inline uint64_t slot_bit(uint32_t first_slot, uint32_t slot)
{
    return slot - first_slot < SLOTS_IN_WINDOW ? UINT64_C(1) << (slot - first_slot) : 0;
}
