/* Machine instructions, reduced to what they do to registers, the stack and the flow of control. */
#pragma once

#include "arch/arch.h"

enum { NO_REGISTER = 0xff, MAX_EFFECTS = 4, MAX_INSTRUCTION_SIZE = 15 };

/* One step of an instruction, as far as it matters for finding frames. Only whole words count. */
struct effect {
    enum {
        EFFECT_ADD,    /* reg = base + number; without a base, just the number. */
        EFFECT_AND,    /* reg = base & number */
        EFFECT_PLUS,   /* reg = base + (the register that `number` names << `constant`) */
        EFFECT_MINUS,  /* The same, subtracted. */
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

/* The decoders behind `instruction_read`. Each fills a zeroed `out` from the bytes at `pc`. */
void decode_x86(struct span code, uint64_t pc, uint64_t word, struct instruction *out);
void decode_aarch64(struct span bytes, uint64_t pc, struct instruction *out);

/* Registers have their DWARF numbers. Unreadable or unknown bytes give FLOW_STOP. */
void instruction_read(const struct arch *arch, const struct memory *memory, uint64_t pc,
                      struct instruction *out);

/* Whether the bytes that end at `pc` can be read as a call. True also if they are unreadable. */
bool instruction_may_follow_call(const struct arch *arch, const struct memory *memory, uint64_t pc);

/* The bytes of the instruction that enters the kernel. */
struct span instruction_system_call(const struct arch *arch);

/* For the decoders. No instruction has more than MAX_EFFECTS. */
static inline void instruction_add(struct instruction *instruction, struct effect effect)
{
    if (instruction->effect_count < MAX_EFFECTS)
        instruction->effects[instruction->effect_count++] = effect;
}
