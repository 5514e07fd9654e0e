/* x86 in 32-bit and 64-bit mode: first an instruction's parts, then its effects. The opcode maps
 * are those of Intel's Software Developer's Manual, volume 2, appendix A. */
#include "instructions/instruction.h"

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

/* What follows each opcode.
 *   .  nothing    m  ModRM      b  1 byte        z  2 or 4 bytes   B, Z  ModRM, then b or z
 *   w  2 bytes    v  z, or 8    o  an address    g  ModRM, and b or z for TEST
 *   p  it is a prefix           x  not supported */
static const char ONE_BYTE_FORMS[] = "mmmmbzxxmmmmbzxx"
                                     "mmmmbzxxmmmmbzxx"
                                     "mmmmbzp.mmmmbzp."
                                     "mmmmbzp.mmmmbzp."
                                     "................"
                                     "................"
                                     "..xmppppzZbB...."
                                     "bbbbbbbbbbbbbbbb"
                                     "BZBBmmmmmmmmmmmm"
                                     "..........x....."
                                     "oooo....bz......"
                                     "bbbbbbbbvvvvvvvv"
                                     "BBw.xxBZx.xxxbxx"
                                     "mmmmxxx.mmmmmmmm"
                                     "bbbbxxxxzzxbxxxx"
                                     "pxppx.gg......mm";

static const char TWO_BYTE_FORMS[] = "mmmmx.xxxxxxxmxx"
                                     "mmmmmmmmmmmmmmmm"
                                     "xxxxxxxxmmmmmmmm"
                                     "x.xxxxxxxxxxxxxx"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "BBBBmmm.mmmmmmmm"
                                     "zzzzzzzzzzzzzzzz"
                                     "mmmmmmmmmmmmmmmm"
                                     "xx.mBmmmxxxmBmmm"
                                     "mmmmmmmmmxBmmmmm"
                                     "mmBmBBBm........"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmx";

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8, PROMOTED_MAP = 4 };

struct reading {
    struct cursor cursor;
    bool is_64_bit, short_operands;
    uint8_t rex;
};

static uint8_t next_byte(struct reading *reading)
{
    return (uint8_t)cursor_uint(&reading->cursor, 1);
}

static uint64_t next_signed(struct reading *reading, size_t width)
{
    return width ? (uint64_t)sign_extend(cursor_uint(&reading->cursor, width), width) : 0;
}

/* After the first byte of a VEX, EVEX or REX2 prefix. Returns the opcode map. */
static uint8_t read_extension(struct reading *reading, uint8_t first)
{
    const uint8_t payload = next_byte(reading);
    switch (first) {
    case 0xc5:
        return 1;
    case 0xd5:
        reading->rex = payload & 0xf;
        return payload >> 7;
    case 0xc4:
        cursor_take(&reading->cursor, 1);
        return payload & 0x1f;
    default:
        cursor_take(&reading->cursor, 2);
        return payload & 0x7;
    }
}

static void read_opcode(struct reading *reading, struct x86_instruction *out)
{
    uint8_t byte = next_byte(reading);
    for (; ONE_BYTE_FORMS[byte] == 'p'; byte = next_byte(reading))
        reading->short_operands |= byte == 0x66;
    if (reading->is_64_bit && byte >> 4 == 4) {
        reading->rex = byte;
        byte = next_byte(reading);
    }
    if (byte == 0xc4 || byte == 0xc5 || byte == 0x62 || byte == 0xd5) {
        out->is_extended = true;
        out->map = read_extension(reading, byte);
        byte = next_byte(reading);
    } else if (byte == 0x0f) {
        byte = next_byte(reading);
        out->map = byte == 0x38 ? 2 : byte == 0x3a ? 3 : 1;
        if (out->map > 1)
            byte = next_byte(reading);
    }
    out->opcode = byte;
}

static void read_modrm(struct reading *reading, struct x86_instruction *out)
{
    const uint8_t modrm = next_byte(reading);
    const uint8_t mode = modrm >> 6;
    uint8_t base = modrm & 7;
    bool is_plain = true;
    out->reg = (modrm >> 3 & 7) | (reading->rex & REX_R ? 8 : 0);
    out->is_memory = mode != 3;
    if (out->is_memory && base == 4) {
        const uint8_t sib = next_byte(reading);
        base = sib & 7;
        is_plain = (sib >> 3 & 7) == 4 && !(reading->rex & REX_X);
    }
    const bool is_absolute = mode == 0 && base == 5;
    out->displacement = next_signed(reading, mode == 1 ? 1 : mode == 2 || is_absolute ? 4 : 0);
    out->rm = is_plain && !is_absolute ? base | (reading->rex & REX_B ? 8 : 0) : X86_NO_BASE;
}

static size_t immediate_size(const struct reading *reading, const struct x86_instruction *parts,
                             char form)
{
    const size_t full = reading->short_operands && !(reading->rex & REX_W) ? 2 : 4;
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'z':
    case 'Z':
        return full;
    case 'v':
        return reading->rex & REX_W ? 8 : full;
    case 'o':
        return reading->is_64_bit ? 8 : 4;
    case 'g':
        return (parts->reg & 7) > 1 ? 0 : parts->opcode & 1 ? full : 1;
    default:
        return 0;
    }
}

static char form_of(const struct x86_instruction *parts)
{
    switch (parts->map) {
    case 0:
    case PROMOTED_MAP:
        return ONE_BYTE_FORMS[parts->opcode];
    case 1:
        return TWO_BYTE_FORMS[parts->opcode];
    case 3:
        return 'B';
    default:
        return 'm';
    }
}

/* These look like instructions that we know, but do something else to the stack or the flow. */
static bool is_unsupported(const struct x86_instruction *parts)
{
    const uint8_t group = parts->reg & 7, opcode = parts->opcode;
    if (parts->map != 0 && parts->map != PROMOTED_MAP)
        return false;
    if (parts->is_extended) /* APX's pushes, pops, calls and jumps. */
        return (parts->map == 0 && opcode >> 4 == 0x5) || opcode == 0x8f || opcode == 0xa1 ||
               (opcode == 0xff && group > 1);
    /* XOP, and far calls and jumps. */
    return (opcode == 0x8f && group != 0) || (opcode == 0xff && (group == 3 || group == 5));
}

/* False if the bytes are cut short, trap, or are not supported. */
static bool x86_split(struct span code, bool is_64_bit, struct x86_instruction *out)
{
    struct reading reading = {.cursor = cursor_at(code, 0), .is_64_bit = is_64_bit};
    *out = (struct x86_instruction){0};
    read_opcode(&reading, out);
    const char form = form_of(out);
    if (strchr("mBZg", form))
        read_modrm(&reading, out);
    else
        out->rm = (out->opcode & 7) | (reading.rex & REX_B ? 8 : 0);
    out->immediate = next_signed(&reading, immediate_size(&reading, out, form));
    out->is_word = is_64_bit ? reading.rex & REX_W : !reading.short_operands;
    out->size = (uint8_t)reading.cursor.position;
    return form != 'x' && form != 'p' && !is_unsupported(out) && !reading.cursor.failed;
}

/* Registers as instructions number them. */
enum { AX, CX, DX, BX, SP, BP, SI, DI };
/* DWARF numbers that x86 does not use for general registers. */
enum { TEMPORARY = 30, UNTRACKED = 31 };

struct decoding {
    struct x86_instruction parts;
    struct instruction *out;
    uint64_t word, next_pc;
};

static uint8_t dwarf(const struct decoding *decoding, uint8_t encoded)
{
    static const uint8_t X86_64[] = {0, 2, 1, 3, 7, 6, 4, 5};
    if (encoded == X86_NO_BASE)
        return UNTRACKED;
    return decoding->word == 8 && encoded < 8 ? X86_64[encoded] : encoded;
}

static void add(struct decoding *decoding, uint8_t reg, uint8_t base, uint64_t number)
{
    instruction_add(decoding->out, (struct effect){EFFECT_ADD, reg, base, number, 0});
}

static void forget(struct decoding *decoding, uint8_t encoded)
{
    instruction_add(decoding->out,
                    (struct effect){.kind = EFFECT_FORGET, .reg = dwarf(decoding, encoded)});
}

/* `reg` may be NO_REGISTER, for the constant. */
static void push(struct decoding *decoding, uint8_t reg, uint64_t constant)
{
    const uint8_t sp = dwarf(decoding, SP);
    instruction_add(decoding->out,
                    (struct effect){EFFECT_STORE, reg, sp, -decoding->word, constant});
    add(decoding, sp, sp, -decoding->word);
}

/* Leaves the word in TEMPORARY. */
static void pop(struct decoding *decoding, uint64_t extra_bytes)
{
    const uint8_t sp = dwarf(decoding, SP);
    instruction_add(decoding->out, (struct effect){EFFECT_LOAD, TEMPORARY, sp, 0, 0});
    add(decoding, sp, sp, decoding->word + extra_bytes);
}

static void read_operand(struct decoding *decoding, uint8_t reg)
{
    const struct x86_instruction *parts = &decoding->parts;
    instruction_add(decoding->out,
                    (struct effect){parts->is_memory ? EFFECT_LOAD : EFFECT_ADD, reg,
                                    dwarf(decoding, parts->rm), parts->displacement, 0});
}

/* `reg` may be NO_REGISTER, for the immediate. */
static void write_operand(struct decoding *decoding, uint8_t reg)
{
    const struct x86_instruction *parts = &decoding->parts;
    const uint8_t rm = dwarf(decoding, parts->rm);
    if (parts->is_memory)
        instruction_add(decoding->out, (struct effect){EFFECT_STORE, reg, rm, parts->displacement,
                                                       parts->immediate});
    else
        add(decoding, rm, reg, reg == NO_REGISTER ? parts->immediate : 0);
}

static void go(struct decoding *decoding, enum flow flow)
{
    decoding->out->flow = flow;
    decoding->out->target = decoding->next_pc + decoding->parts.immediate;
    if (decoding->word == 4)
        decoding->out->target &= UINT32_MAX;
}

static bool decode_flow(struct decoding *decoding)
{
    const struct x86_instruction *parts = &decoding->parts;
    struct instruction *out = decoding->out;
    const uint8_t group = parts->reg & 7;
    if (parts->opcode >> 4 == 0x7 || parts->opcode >> 2 == 0xe0 >> 2) {
        go(decoding, FLOW_BRANCH);
    } else if (parts->opcode == 0xe9 || parts->opcode == 0xeb) {
        go(decoding, FLOW_JUMP);
    } else if (parts->opcode == 0xe8 && parts->immediate == 0) {
        push(decoding, NO_REGISTER, decoding->next_pc);
    } else if (parts->opcode == 0xe8) {
        go(decoding, FLOW_CALL);
    } else if (parts->opcode == 0xc2 || parts->opcode == 0xc3) {
        pop(decoding, parts->immediate);
        out->flow = FLOW_RETURN;
        out->target_register = TEMPORARY;
    } else if (parts->opcode == 0xff && (group == 2 || group == 4)) {
        out->flow = group == 2 ? FLOW_CALL : FLOW_JUMP;
        if (!parts->is_memory)
            out->target_register = dwarf(decoding, parts->rm);
    } else {
        return false;
    }
    return true;
}

static bool decode_stack(struct decoding *decoding)
{
    const struct x86_instruction *parts = &decoding->parts;
    const uint8_t sp = dwarf(decoding, SP);
    switch (parts->opcode) {
    case 0x50 ... 0x57:
        push(decoding, dwarf(decoding, parts->rm), 0);
        return true;
    case 0x68:
    case 0x6a:
        push(decoding, NO_REGISTER, parts->immediate);
        return true;
    case 0x9c: /* pushf */
        push(decoding, UNTRACKED, 0);
        return true;
    case 0xff:
        if ((parts->reg & 7) != 6)
            return false;
        read_operand(decoding, TEMPORARY);
        push(decoding, TEMPORARY, 0);
        return true;
    case 0x58 ... 0x5f:
    case 0x8f:
        pop(decoding, 0);
        write_operand(decoding, TEMPORARY);
        return true;
    case 0x9d: /* popf */
        pop(decoding, 0);
        return true;
    case 0x60: /* pusha, of which only ebp is followed */
        instruction_add(decoding->out, (struct effect){EFFECT_STORE, BP, sp, (uint64_t)-24, 0});
        instruction_add(decoding->out, (struct effect){EFFECT_STORE, SI, sp, (uint64_t)-28, 0});
        add(decoding, sp, sp, (uint64_t)-32);
        return true;
    case 0x61: /* popa */
        instruction_add(decoding->out, (struct effect){EFFECT_LOAD, BP, sp, 8, 0});
        instruction_add(decoding->out, (struct effect){EFFECT_LOAD, SI, sp, 4, 0});
        instruction_add(decoding->out, (struct effect){EFFECT_LOAD, DX, sp, 20, 0});
        add(decoding, sp, sp, 32);
        return true;
    case 0xc9: /* leave */
        add(decoding, sp, dwarf(decoding, BP), 0);
        pop(decoding, 0);
        add(decoding, dwarf(decoding, BP), TEMPORARY, 0);
        return true;
    default:
        return false;
    }
}

static bool decode_arithmetic(struct decoding *decoding)
{
    enum { GROUP_ADD = 0, GROUP_AND = 4, GROUP_SUB = 5 };
    const struct x86_instruction *parts = &decoding->parts;
    const uint8_t group = parts->reg & 7, rm = dwarf(decoding, parts->rm);
    if (parts->is_memory)
        return false;
    if (group == GROUP_AND)
        instruction_add(decoding->out, (struct effect){EFFECT_AND, rm, rm, parts->immediate, 0});
    else if (group == GROUP_ADD || group == GROUP_SUB)
        add(decoding, rm, rm, group == GROUP_ADD ? parts->immediate : -parts->immediate);
    return decoding->out->effect_count > 0;
}

static bool decode_word_move(struct decoding *decoding)
{
    const struct x86_instruction *parts = &decoding->parts;
    const uint8_t reg = dwarf(decoding, parts->reg);
    switch (parts->opcode) {
    case 0x89:
        write_operand(decoding, reg);
        return true;
    case 0x8b:
        read_operand(decoding, reg);
        return true;
    case 0x8d: /* lea */
        add(decoding, reg, dwarf(decoding, parts->rm), parts->displacement);
        return true;
    case 0xb8 ... 0xbf:
    case 0xc7:
        write_operand(decoding, NO_REGISTER);
        return true;
    case 0x81:
    case 0x83:
        return decode_arithmetic(decoding);
    default:
        return false;
    }
}

enum { WRITES_REG = 1, WRITES_RM = 2, WRITES_AX = 4, WRITES_DX = 8 };

static unsigned one_byte_writes(uint8_t opcode, uint8_t group)
{
    switch (opcode) {
    case 0x00 ... 0x37: /* Arithmetic, up to cmp. */
        return opcode & 4 ? WRITES_AX : opcode & 2 ? WRITES_REG : WRITES_RM;
    case 0x63:
    case 0x69:
    case 0x6b:
    case 0x8a ... 0x8b:
    case 0x8d:
        return WRITES_REG;
    case 0x80 ... 0x83:
        return group == 7 ? 0 : WRITES_RM;
    case 0x86 ... 0x87:
        return WRITES_REG | WRITES_RM;
    case 0x91 ... 0x97: /* xchg */
        return WRITES_AX | WRITES_RM;
    case 0x98:
    case 0xa0 ... 0xa1:
        return WRITES_AX;
    case 0x99:
        return WRITES_DX;
    case 0xf6 ... 0xf7: /* test, not, neg, mul, div */
        return group < 2 ? 0 : group < 4 ? WRITES_RM : WRITES_AX | WRITES_DX;
    case 0x40 ... 0x4f:
    case 0x88 ... 0x89:
    case 0xb0 ... 0xc1:
    case 0xc6 ... 0xc7:
    case 0xd0 ... 0xd3:
    case 0xfe ... 0xff:
        return WRITES_RM;
    default:
        return 0;
    }
}

static unsigned two_byte_writes(uint8_t opcode, uint8_t group)
{
    switch (opcode) {
    case 0x05: /* syscall */
        return WRITES_AX;
    case 0x40 ... 0x4f:
    case 0xaf:
    case 0xb6 ... 0xb8:
    case 0xbc ... 0xbf:
        return WRITES_REG;
    case 0xb0 ... 0xb1: /* cmpxchg */
        return WRITES_AX | WRITES_RM;
    case 0xba: /* Bit tests. */
        return group == 4 ? 0 : WRITES_RM;
    case 0xc0 ... 0xc1: /* xadd */
        return WRITES_REG | WRITES_RM;
    case 0xa4 ... 0xa5:
    case 0xab ... 0xad:
    case 0xb3:
    case 0xbb:
    case 0xc8 ... 0xcf:
        return WRITES_RM;
    default:
        return 0;
    }
}

/* Vector, string and BMI instructions are left out: no compiler computes a frame's address or a
 * return address with one. */
static void forget_written(struct decoding *decoding)
{
    const struct x86_instruction *parts = &decoding->parts;
    const unsigned writes =
        (parts->map == 0 ? one_byte_writes : two_byte_writes)(parts->opcode, parts->reg & 7);
    if (writes & WRITES_AX)
        forget(decoding, AX);
    if (writes & WRITES_DX)
        forget(decoding, DX);
    /* In a byte operation, the number of sp means ah or spl. */
    if (writes & WRITES_REG && (parts->reg != SP || parts->is_word))
        forget(decoding, parts->reg);
    if (writes & WRITES_RM && !parts->is_memory && (parts->rm != SP || parts->is_word))
        forget(decoding, parts->rm);
}

void decode_x86(struct span code, uint64_t pc, uint64_t word, struct instruction *out)
{
    struct decoding decoding = {.out = out, .word = word};
    const struct x86_instruction *parts = &decoding.parts;
    if (!x86_split(code, word == 8, &decoding.parts)) {
        out->flow = FLOW_STOP;
        return;
    }
    out->size = parts->size;
    decoding.next_pc = pc + parts->size;
    if (parts->is_extended || parts->map > 1)
        return;
    if (parts->map == 1 && parts->opcode >> 4 == 0x8)
        go(&decoding, FLOW_BRANCH);
    else if (parts->map == 1 || !(decode_flow(&decoding) || decode_stack(&decoding) ||
                                  (parts->is_word && decode_word_move(&decoding))))
        forget_written(&decoding);
}
