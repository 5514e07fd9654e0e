/* Splits an x86 instruction into its parts, in 32-bit or 64-bit mode. */
#pragma once

#include "base/cursor.h"

enum { X86_NO_BASE = 0xff };

struct x86_instruction {
    uint8_t size;
    uint8_t map; /* 0: one-byte opcodes; 1: after 0F; 2: after 0F 38; 3: after 0F 3A. */
    uint8_t opcode;
    bool is_extended; /* VEX, EVEX or REX2, whose registers are not decoded. */
    bool is_word;     /* Its operands have the size of an address. */
    uint8_t reg;      /* ModRM's register, or its opcode extension in the low three bits. */
    bool is_memory;   /* Else `rm` is a register: ModRM's, or the one in the opcode. */
    uint8_t rm;       /* For memory, the base; X86_NO_BASE unless it is just base + displacement. */
    uint64_t displacement, immediate; /* Sign-extended. */
};

/* False if the bytes are cut short, trap, or are not supported. */
bool x86_split(struct span code, bool is_64_bit, struct x86_instruction *out);
