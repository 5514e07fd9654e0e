/* Finds the frame of code that has no unwind tables and was stopped at any instruction.
 *
 * We follow the code forward from the pc, tracking registers and stack words, to the places where
 * the state of the stack is known by convention: calls, returns and jumps out. Conditions are not
 * evaluated; every path leaves the frame the same way. */
#pragma once

#include "base/ranges.h"
#include "instructions/instruction.h"

struct lookahead_exit {
    enum flow flow;   /* FLOW_CALL, FLOW_RETURN or FLOW_JUMP; FLOW_NEXT at the goal. */
    uint64_t target;  /* 0 if unknown. */
    bool by_register; /* Its target was in a register, not in the instruction or in memory. */
    /* After a return or a jump, but before a call. The pc is that of the next instruction. */
    struct registers registers;

    const struct lookahead_run *run; /* These two are private, and valid only within `accept`. */
    int32_t last_store;
};

struct lookahead {
    const struct arch *arch;
    const struct memory *memory;
    struct range code;  /* Jumps that stay inside are followed. */
    struct range stack; /* Nothing else is loaded. */
    uint64_t signature_mask;
    uint64_t goal; /* A path that arrives at this pc exits there, before running it; or 0. */
    /* True ends the search. A path goes on past a call that is not accepted. */
    bool (*accept)(void *context, const struct lookahead_exit *exit);
    void *context;
};

/* Offers exits until one is accepted, and returns whether one was. It visits no instruction twice,
 * and gives up after a fixed number of instructions or exits. */
bool lookahead_search(const struct lookahead *lookahead, const struct registers *start);

/* A stack word as it would be at the exit. False, with `*out` 0, if it is unknown. */
bool lookahead_load(const struct lookahead_exit *exit, uint64_t address, uint64_t *out);
/* Whether the word is written between the start and the exit. */
bool lookahead_writes(const struct lookahead_exit *exit, uint64_t address);
