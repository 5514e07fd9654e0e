/* What differs by CPU in HotSpot's generated code: frame slots, register roles, and instructions.
 * The VM's tables have none of it. */
#pragma once

#include "arch/arch.h"

enum { NO_REGISTER = 0xff, MAX_EFFECTS = 4, MAX_INSTRUCTION_SIZE = 15 };

/* One step of an instruction, as far as it matters for finding frames. Only whole words count. */
struct effect {
    enum {
        EFFECT_ADD,    /* reg = base + number; without a base, just the number. */
        EFFECT_AND,    /* reg = base & number */
        EFFECT_LOAD,   /* reg = [base + number] */
        EFFECT_STORE,  /* [base + number] = reg; without a reg, `constant`. */
        EFFECT_FORGET, /* reg = something else */
    } kind;
    uint8_t reg, base;
    uint64_t number, constant;
};

struct instruction {
    uint8_t size;
    enum flow {
        FLOW_NEXT,
        FLOW_BRANCH, /* To the target, or on. */
        FLOW_JUMP,
        FLOW_CALL,
        FLOW_RETURN,
        FLOW_STOP, /* A trap, or not an instruction. */
    } flow;
    uint64_t target;         /* If it is in the instruction; else 0. */
    uint8_t target_register; /* Read after the effects; or NO_REGISTER. */
    struct effect effects[MAX_EFFECTS];
    uint8_t effect_count;
};

struct cpu {
    /* Slots of an interpreted frame, in words from fp. The locals pointer lies just above the bcp,
     * and the top of the monitor block just below. */
    int8_t bcp_slot, bcp_slot_without_mirror;
    int8_t call_wrapper_slot; /* In an entry frame. */

    uint8_t bcp_register;
    uint8_t sender_sp_registers[2]; /* On entry to the interpreter; which one depends on the JDK. */
    uint8_t exception_pc_register;  /* On entry to an exception handler. */

    /* Fills a zeroed `out` from the bytes at `pc`. */
    void (*decode)(struct span code, uint64_t pc, struct instruction *out);
};

/* The same on every CPU, in words from fp. */
enum {
    SLOT_METHOD = -3,
    SLOT_LAST_SP = -2, /* Not 0 while the frame calls a Java method. */
    SLOT_SENDER_SP = -1,
    SLOT_LINK = 0,
    SLOT_RETURN_ADDRESS = 1,
    SLOT_CALLER = 2, /* The first word past the frame. */
};

extern const struct cpu CPU_X86_64, CPU_I386, CPU_AARCH64;

static inline void instruction_add(struct instruction *instruction, struct effect effect)
{
    if (instruction->effect_count < MAX_EFFECTS)
        instruction->effects[instruction->effect_count++] = effect;
}
