/* The general registers of one frame, by DWARF number. Any but the pc can be unknown. */
#pragma once

#include "base/common.h"

enum { MAX_REGISTERS = 32 };

struct registers {
    uint64_t pc;
    uint64_t values[MAX_REGISTERS]; /* 0 where unknown. */
    uint32_t known;                 /* A bit for each of `values`. */
};

static inline bool registers_has(const struct registers *registers, unsigned number)
{
    return registers->known >> number & 1;
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= UINT32_C(1) << number;
}
