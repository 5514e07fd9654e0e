/* A64, by the encoding index of the Arm Architecture Reference Manual, chapter C4. */
#include "instructions/instruction.h"

enum { LR = 30, SP = 31 };

static uint32_t bits(uint32_t code, unsigned low, unsigned count)
{
    return code >> low & ((UINT32_C(1) << count) - 1);
}

static uint64_t signed_bits(uint32_t code, unsigned low, unsigned count)
{
    const uint64_t sign = UINT64_C(1) << (count - 1);
    return (bits(code, low, count) ^ sign) - sign;
}

/* Where number 31 means the zero register. */
static uint8_t general(uint32_t code, unsigned low)
{
    const uint8_t number = (uint8_t)bits(code, low, 5);
    return number == SP ? NO_REGISTER : number;
}

static void add(struct instruction *out, uint8_t reg, uint8_t base, uint64_t number)
{
    if (reg != NO_REGISTER)
        instruction_add(out, (struct effect){EFFECT_ADD, reg, base, number, 0});
}

static void forget(struct instruction *out, uint8_t reg)
{
    if (reg != NO_REGISTER)
        instruction_add(out, (struct effect){.kind = EFFECT_FORGET, .reg = reg});
}

static void decode_flow(uint32_t code, uint64_t pc, struct instruction *out)
{
    if (bits(code, 26, 5) == 0x05) { /* b, bl */
        out->flow = code >> 31 ? FLOW_CALL : FLOW_JUMP;
        out->target = pc + 4 * signed_bits(code, 0, 26);
    } else if (code >> 24 == 0x54 || bits(code, 25, 6) == 0x1a) { /* b.cond, cbz */
        out->flow = FLOW_BRANCH;
        out->target = pc + 4 * signed_bits(code, 5, 19);
    } else if (bits(code, 25, 6) == 0x1b) { /* tbz */
        out->flow = FLOW_BRANCH;
        out->target = pc + 4 * signed_bits(code, 5, 14);
    } else if (code >> 25 == 0x6b) { /* br, blr, ret, and their authenticating forms */
        static const enum flow FLOWS[] = {FLOW_JUMP, FLOW_CALL, FLOW_RETURN, FLOW_STOP};
        out->flow = FLOWS[bits(code, 21, 2)];
        out->target_register = bits(code, 5, 5) == SP ? LR : (uint8_t)bits(code, 5, 5);
    } else if ((code & 0xffe0001f) == 0xd4000001) { /* svc */
        forget(out, 0);
    } else if (code >> 24 == 0xd4) { /* brk, hlt, dcps */
        out->flow = FLOW_STOP;
    } else if (code >> 20 == 0xd53) { /* mrs */
        forget(out, general(code, 0));
    }
}

static void transfer(struct instruction *out, bool is_load, bool is_word, uint8_t reg, uint8_t base,
                     uint64_t offset)
{
    if (is_word && (!is_load || reg != NO_REGISTER))
        instruction_add(
            out, (struct effect){is_load ? EFFECT_LOAD : EFFECT_STORE, reg, base, offset, 0});
    else if (is_load)
        forget(out, reg);
}

/* The addressing modes that write the base back. */
enum { POST_INDEX = 1, PRE_INDEX = 3 };

static void decode_pair(uint32_t code, struct instruction *out)
{
    const bool is_vector = bits(code, 26, 1), is_load = bits(code, 22, 1);
    const uint32_t size = code >> 30, mode = bits(code, 23, 2);
    const uint8_t base = (uint8_t)bits(code, 5, 5);
    const uint64_t offset = signed_bits(code, 15, 7) << (2 + (is_vector ? size : size >> 1));
    const uint64_t at = mode == POST_INDEX ? 0 : offset;
    /* A load may overwrite its own base, which must come last. */
    const unsigned first = is_load && bits(code, 0, 5) == base;
    for (unsigned i = 0; i < 2 && !is_vector; i++) {
        const unsigned which = i ^ first;
        transfer(out, is_load, size == 2, general(code, 10 * which), base, at + 8 * which);
    }
    if (mode == POST_INDEX || mode == PRE_INDEX)
        add(out, base, base, offset);
}

static void decode_single(uint32_t code, struct instruction *out)
{
    const bool is_vector = bits(code, 26, 1), is_scaled = bits(code, 24, 1);
    const uint32_t operation = bits(code, 22, 2), mode = bits(code, 10, 2);
    const uint8_t base = (uint8_t)bits(code, 5, 5);
    const bool is_plain = is_scaled || !bits(code, 21, 1); /* Not indexed, and not atomic. */
    const bool writes_back = !is_scaled && is_plain && (mode == POST_INDEX || mode == PRE_INDEX);
    const uint64_t offset = is_scaled ? 8 * (uint64_t)bits(code, 10, 12) : signed_bits(code, 12, 9);
    const bool is_atomic = !is_plain && mode == 0; /* Each loads the old value. */
    if (!is_vector)
        transfer(out, operation != 0 || is_atomic, is_plain && code >> 30 == 3 && operation < 2,
                 general(code, 0), base, writes_back && mode == POST_INDEX ? 0 : offset);
    if (writes_back)
        add(out, base, base, offset);
}

static void decode_memory(uint32_t code, struct instruction *out)
{
    if (bits(code, 27, 3) == 0x5) {
        decode_pair(code, out);
    } else if (bits(code, 27, 3) == 0x7) {
        decode_single(code, out);
    } else if ((code & 0xbfbf0000) == 0x0c9f0000) { /* ld1 or st1, post-indexed by its size */
        const uint32_t form = bits(code, 12, 4);
        const uint64_t count = form == 7 ? 1 : form >= 8 ? 2 : form >= 4 ? 3 : 4;
        const uint8_t base = (uint8_t)bits(code, 5, 5);
        add(out, base, base, count * (bits(code, 30, 1) ? 16 : 8));
    } else if ((code & 0xbfa00000) == 0x0c800000) { /* The same, by a register. */
        const uint8_t base = (uint8_t)bits(code, 5, 5);
        instruction_add(out, (struct effect){EFFECT_PLUS, base, base, bits(code, 16, 5), 0});
    } else if (!bits(code, 26, 1) && (bits(code, 28, 1) || bits(code, 22, 1))) {
        forget(out, general(code, 0));
    }
}

/* 0 unless the pattern is one run of ones in all 64 bits, as masks for alignment are. */
static uint64_t logical_mask(uint32_t code)
{
    const uint32_t ones = bits(code, 10, 6) + 1, rotation = bits(code, 16, 6);
    if (!bits(code, 22, 1) || ones == 64)
        return 0;
    const uint64_t run = (UINT64_C(1) << ones) - 1;
    return run >> rotation | run << (-rotation & 63);
}

static void decode_immediate(uint32_t code, uint64_t pc, struct instruction *out)
{
    const uint8_t reg = (uint8_t)bits(code, 0, 5), base = (uint8_t)bits(code, 5, 5);
    const unsigned shift = 16 * bits(code, 21, 2);
    if (bits(code, 24, 5) == 0x10) { /* adr, adrp */
        const uint64_t offset = signed_bits(code, 5, 19) << 2 | bits(code, 29, 2);
        add(out, general(code, 0), NO_REGISTER,
            code >> 31 ? align_down(pc, 4096) + (offset << 12) : pc + offset);
    } else if ((code & 0xbf800000) == 0x91000000) { /* add, sub */
        const uint64_t amount = (uint64_t)bits(code, 10, 12) << (12 * bits(code, 22, 1));
        add(out, reg, base, bits(code, 30, 1) ? -amount : amount);
    } else if (code >> 23 == 0x124 && logical_mask(code) && base != SP) { /* and */
        instruction_add(out, (struct effect){EFFECT_AND, reg, base, logical_mask(code), 0});
    } else if (code >> 23 == 0x164 && logical_mask(code) && base == SP) { /* mov of a mask */
        add(out, reg, NO_REGISTER, logical_mask(code));
    } else if (bits(code, 23, 8) == 0xa5) { /* movz */
        add(out, general(code, 0), NO_REGISTER, (uint64_t)bits(code, 5, 16) << shift);
    } else if (code >> 23 == 0x125) { /* movn */
        add(out, general(code, 0), NO_REGISTER, ~((uint64_t)bits(code, 5, 16) << shift));
    } else if (code >> 23 == 0x1e5 && reg != SP) { /* movk */
        instruction_add(out,
                        (struct effect){EFFECT_AND, reg, reg, ~(UINT64_C(0xffff) << shift), 0});
        add(out, reg, reg, (uint64_t)bits(code, 5, 16) << shift);
    } else {
        forget(out, general(code, 0));
    }
}

static void decode_register(uint32_t code, struct instruction *out)
{
    if ((code & 0xffe0ffe0) == 0xaa0003e0) /* mov */
        add(out, general(code, 0), general(code, 16), 0);
    else if ((code & 0xbfe06000) == 0x8b206000) /* add or sub of a whole register, as to sp */
        instruction_add(out, (struct effect){bits(code, 30, 1) ? EFFECT_MINUS : EFFECT_PLUS,
                                             (uint8_t)bits(code, 0, 5), (uint8_t)bits(code, 5, 5),
                                             general(code, 16), bits(code, 10, 3)});
    else if ((code & 0xbfe00000) == 0x8b200000) /* The same, of part of one. */
        forget(out, (uint8_t)bits(code, 0, 5));
    /* Pointer signatures are cleared anyway, and a conditional compare writes only flags. */
    else if (code >> 16 != 0xdac1 && bits(code, 21, 8) != 0xd2)
        forget(out, general(code, 0));
}

/* These compute with the length of a vector, which is not in the code. */
static void decode_scalable(uint32_t code, struct instruction *out)
{
    if ((code & 0xff20f800) == 0x04205000) /* addvl, addpl, rdvl */
        forget(out, (uint8_t)bits(code, 0, 5));
    else if ((code & 0xff20e000) == 0x0420e000) /* cnt, inc, dec */
        forget(out, general(code, 0));
}

/* An add or sub of registers, then a br to the result: a switch, or a jump into an unrolled loop.
 * The code that follows is one of its targets. */
static bool is_computed_jump(uint32_t code, uint32_t next)
{
    return (code & 0xbf000000) == 0x8b000000 && next == (0xd61f0000 | bits(code, 0, 5) << 5);
}

void decode_aarch64(struct span bytes, uint64_t pc, struct instruction *out)
{
    const uint32_t code = (uint32_t)span_uint(bytes, 0, 4);
    out->size = is_computed_jump(code, (uint32_t)span_uint(bytes, 4, 4)) ? 8 : 4;
    if (code >> 16 == 0)
        out->flow = FLOW_STOP;
    else if (bits(code, 26, 3) == 0x4)
        decode_immediate(code, pc, out);
    else if (bits(code, 26, 3) == 0x5)
        decode_flow(code, pc, out);
    else if (bits(code, 27, 1) && !bits(code, 25, 1))
        decode_memory(code, out);
    else if (bits(code, 25, 3) == 0x5)
        decode_register(code, out);
    else
        decode_scalable(code, out);
}
