#include "native/cfi_records.h"

#include "base/leb128.h"

#include <dwarf.h>

enum {
    MAX_CIE_SIZE = 256,
    MAX_FDE_SIZE = 256 * KIB,
    MAX_EXPRESSION_SIZE = 256,
    MAX_REGISTER_NUMBER = 255,
    MAX_REMEMBERED_STATES = 256,
};

struct record {
    bool is_cie;
    uint64_t cie_offset;
    struct cursor body; /* Within the section, which is cut at the record's end. */
};

struct cie {
    bool has_augmentation_data;
    size_t address_size;
};

/* Operands, here and below:
 *   1 2 4 8  that many bytes    n  a LEB128    r  a register    e  an expression
 *   j  a jump, which must go forward */
static const char *operands_of_operation(uint8_t operation)
{
    switch (operation) {
    case DW_OP_deref:
    case DW_OP_dup ... DW_OP_over:
    case DW_OP_swap ... DW_OP_rot:
    case DW_OP_abs ... DW_OP_and:
    case DW_OP_minus ... DW_OP_plus:
    case DW_OP_shl ... DW_OP_xor:
    case DW_OP_eq ... DW_OP_ne:
    case DW_OP_lit0 ... DW_OP_reg31:
    case DW_OP_nop:
        return "";
    case DW_OP_const1u ... DW_OP_const1s:
    case DW_OP_pick:
        return "1";
    case DW_OP_const2u ... DW_OP_const2s:
        return "2";
    case DW_OP_const4u ... DW_OP_const4s:
        return "4";
    case DW_OP_const8u ... DW_OP_const8s:
        return "8";
    case DW_OP_constu ... DW_OP_consts:
    case DW_OP_plus_uconst:
    case DW_OP_breg0 ... DW_OP_regx:
        return "n";
    case DW_OP_bregx:
        return "nn";
    case DW_OP_bra:
    case DW_OP_skip:
        return "j";
    default: /* Among them DW_OP_div and DW_OP_deref_size, the two that fault. */
        return NULL;
    }
}

static const char *operands_of_instruction(uint8_t instruction)
{
    switch (instruction) {
    case DW_CFA_advance_loc ... DW_CFA_offset - 1:
    case DW_CFA_restore ... UINT8_MAX:
    case DW_CFA_nop:
    case DW_CFA_remember_state ... DW_CFA_restore_state:
    case DW_CFA_AARCH64_negate_ra_state:
        return "";
    case DW_CFA_advance_loc1:
        return "1";
    case DW_CFA_advance_loc2:
        return "2";
    case DW_CFA_advance_loc4:
        return "4";
    case DW_CFA_offset ... DW_CFA_restore - 1:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
    case DW_CFA_GNU_args_size:
        return "n";
    case DW_CFA_restore_extended ... DW_CFA_same_value:
    case DW_CFA_def_cfa_register:
        return "r";
    case DW_CFA_offset_extended:
    case DW_CFA_register:
    case DW_CFA_def_cfa:
    case DW_CFA_offset_extended_sf ... DW_CFA_def_cfa_sf:
    case DW_CFA_val_offset ... DW_CFA_val_offset_sf:
    case DW_CFA_GNU_negative_offset_extended:
        return "rn";
    case DW_CFA_def_cfa_expression:
        return "e";
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        return "re";
    default:
        return NULL;
    }
}

static bool take_expression(struct cursor *cursor);

static bool take_operand(struct cursor *cursor, char form)
{
    switch (form) {
    case 'n':
        cursor_leb128(cursor);
        return true;
    case 'r':
        return cursor_leb128(cursor) <= MAX_REGISTER_NUMBER;
    case 'e':
        return take_expression(cursor);
    case 'j':
        return cursor_uint(cursor, 2) <= INT16_MAX;
    default:
        return cursor_take(cursor, (uint64_t)(form - '0'));
    }
}

static bool take_operands(struct cursor *cursor, const char *forms)
{
    while (forms && *forms && take_operand(cursor, *forms))
        forms++;
    return forms && !*forms && !cursor->failed;
}

static bool take_expression(struct cursor *cursor)
{
    const uint64_t size = cursor_leb128(cursor);
    struct cursor inner = cursor_at((struct span){cursor_take(cursor, size), size}, 0);
    if (cursor->failed || size > MAX_EXPRESSION_SIZE)
        return false;
    while (cursor_remaining(&inner))
        if (!take_operands(&inner, operands_of_operation((uint8_t)cursor_uint(&inner, 1))))
            return false;
    return true;
}

static bool take_instructions(struct cursor *cursor)
{
    for (int states = 0; cursor_remaining(cursor);) {
        const uint8_t instruction = (uint8_t)cursor_uint(cursor, 1);
        states += (instruction == DW_CFA_remember_state) - (instruction == DW_CFA_restore_state);
        if (states > MAX_REMEMBERED_STATES ||
            !take_operands(cursor, operands_of_instruction(instruction)))
            return false;
    }
    return !cursor->failed;
}

static bool read_record(const struct cfi_records *records, uint64_t offset, struct record *out)
{
    struct cursor cursor = cursor_at(records->bytes, offset);
    uint64_t length = cursor_uint(&cursor, 4);
    const size_t width = length == DWARF3_LENGTH_64_BIT ? 8 : 4;
    if (width == 8)
        length = cursor_uint(&cursor, 8);
    const size_t start = cursor.position;
    if (length <= width || !cursor_take(&cursor, length))
        return false;
    out->body = cursor_at(span_slice(records->bytes, 0, cursor.position), start);
    const uint64_t id = cursor_uint(&out->body, width);
    out->is_cie = records->is_eh ? id == 0 : sign_extend(id, width) == -1;
    out->cie_offset = records->is_eh ? start - id : id;
    return true;
}

/* 0 for an encoding that linkers do not use. */
static size_t size_of_pointer(const struct cfi_records *records, uint64_t encoding)
{
    const uint8_t sizes[] = {records->word_size, 0, 2, 4, 8, 0, 0, 0};
    return (encoding & 0x70) <= DW_EH_PE_pcrel && (encoding & 0xf) != DW_EH_PE_signed
               ? sizes[encoding & 7]
               : 0;
}

static bool take_augmentation(const struct cfi_records *records, struct cursor *body,
                              const char *letters, struct cie *out)
{
    const uint64_t size = cursor_leb128(body);
    struct cursor data = cursor_at((struct span){cursor_take(body, size), size}, 0);
    for (; *letters && !body->failed; letters++) {
        if (!strchr("LPR", *letters)) /* The others are flags. */
            continue;
        const size_t width = size_of_pointer(records, cursor_uint(&data, 1));
        if (*letters == 'R')
            out->address_size = width;
        if (*letters != 'L' && (!width || !cursor_take(&data, *letters == 'P' ? width : 0)))
            return false;
    }
    return !data.failed;
}

static bool read_cie(const struct cfi_records *records, struct cursor body, struct cie *out)
{
    if (cursor_remaining(&body) > MAX_CIE_SIZE)
        return false;
    const uint64_t version = cursor_uint(&body, 1);
    const char *letters = cursor_string(&body);
    if (!letters || !take_operands(&body, version == 1 ? "nn1" : version == 3 ? "nnr" : "11nnr"))
        return false;
    *out = (struct cie){letters[0] == 'z', records->word_size};
    return (out->has_augmentation_data ? take_augmentation(records, &body, letters + 1, out)
                                       : !letters[0] || strcmp(letters, "S") == 0) &&
           take_instructions(&body);
}

static bool is_sound(const struct cfi_records *records, struct record record, uint64_t offset)
{
    struct cie cie;
    if (record.is_cie)
        return read_cie(records, record.body, &cie);
    struct record parent;
    if (cursor_remaining(&record.body) > MAX_FDE_SIZE ||
        !read_record(records, record.cie_offset, &parent) || !parent.is_cie ||
        parent.body.span.size > offset || !read_cie(records, parent.body, &cie))
        return false;
    /* A linker leaves the code that it discarded in .debug_frame, at 0, on top of live code. */
    if (!cursor_uint(&record.body, cie.address_size) && !records->is_eh)
        return false;
    cursor_take(&record.body, cie.address_size);
    if (cie.has_augmentation_data)
        cursor_take(&record.body, cursor_leb128(&record.body));
    return take_instructions(&record.body);
}

bool cfi_record_is_sound(const struct cfi_records *records, uint64_t offset)
{
    struct record record;
    return read_record(records, offset, &record) && !record.is_cie &&
           is_sound(records, record, offset);
}

size_t cfi_records_copy_sound(const struct cfi_records *records, uint8_t *out)
{
    size_t offset = 0;
    for (struct record record; read_record(records, offset, &record);) {
        /* A function's CIE is judged as libdw will see it. */
        const struct cfi_records copied = {{out, offset}, records->is_eh, records->word_size};
        const size_t end = record.body.span.size;
        memcpy(out + offset, records->bytes.data + offset,
               (is_sound(&copied, record, offset) ? end : record.body.position) - offset);
        offset = end;
    }
    return offset;
}
