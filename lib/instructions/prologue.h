/* The shape of a frame, from following the code between a function's start and a pc in it.
 * This serves where following it forward cannot: in functions that never return. */
#pragma once

#include "arch/arch.h"
#include "base/memory.h"
#include "base/ranges.h"

struct frame_layout {
    bool reached; /* Else only a frame pointer, which holds in the whole body, was found. */
    bool has_frame_pointer;
    uint8_t base;       /* fp or sp. */
    uint64_t offset;    /* From that to the sp at the function's start. */
    uint32_t untouched; /* A bit for each register that still has the caller's value. */
    /* For the others, how many words below that sp the value was saved; or 0. */
    uint8_t slots[MAX_REGISTERS];
};

/* The function is `code`, from its first instruction. False if no path leads to `pc`, or if the
 * path moves sp by an amount that is not in the code. */
bool prologue_measure(const struct arch *arch, const struct memory *memory, struct range code,
                      uint64_t pc, struct frame_layout *out);
/* Whether any path leads from the start of `code` to `pc`. */
bool prologue_reaches(const struct arch *arch, const struct memory *memory, struct range code,
                      uint64_t pc);

/* The registers as they were at the function's start. False if the base is unknown. */
bool prologue_undo(const struct arch *arch, const struct memory *memory,
                   const struct frame_layout *layout, const struct registers *frame,
                   struct registers *caller);
