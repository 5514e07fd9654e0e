#include "machine/x86_encoding.h"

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

bool x86_split(struct span code, bool is_64_bit, struct x86_instruction *out)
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
