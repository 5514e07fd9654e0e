#include "native/dw/cfi_records.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum {
    MAX_CIE_SIZE = 256,
    MAX_FDE_SIZE = 256 * KIB,
    MAX_EXPRESSION_SIZE = 256,
    MAX_REGISTER_NUMBER = 255,
    MAX_REMEMBERED_STATES = 256,
    EFFORT_TO_REMEMBER = 32, /* libdw copies the rules of all registers. */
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

static bool check_instructions(struct span instructions, uint64_t *effort)
{
    struct cursor cursor = cursor_at(instructions, 0);
    for (int states = 0; cursor_remaining(&cursor);) {
        const uint8_t instruction = (uint8_t)cursor_uint(&cursor, 1);
        states += (instruction == DW_CFA_remember_state) - (instruction == DW_CFA_restore_state);
        *effort += instruction == DW_CFA_remember_state ? EFFORT_TO_REMEMBER : 0;
        if (states > MAX_REMEMBERED_STATES ||
            !take_operands(&cursor, operands_of_instruction(instruction)))
            return false;
    }
    return true;
}

bool cfi_function_is_sound(const struct cfi_function *function, uint64_t *effort)
{
    *effort = function->fde.size;
    return function->fde.size <= MAX_FDE_SIZE &&
           check_instructions(function->cie_instructions, effort) &&
           check_instructions(function->fde_instructions, effort);
}

/* The record at `offset` with its length, or nothing if there is none that libdw can read. */
static struct span read_entry(const struct cfi_records *records, uint64_t offset, uint64_t max_size,
                              Dwarf_CFI_Entry *out)
{
    const unsigned char identity[EI_NIDENT] = {
        [EI_CLASS] = records->word_size == 8 ? ELFCLASS64 : ELFCLASS32, [EI_DATA] = ELFDATA2LSB};
    Elf_Data data = {.d_buf = (void *)records->bytes.data,
                     .d_size = MIN(records->bytes.size, offset + max_size)};
    Dwarf_Off next = 0;
    if (offset >= data.d_size ||
        dwarf_next_cfi(identity, &data, records->is_eh, offset, &next, out) != 0)
        return (struct span){NULL, 0};
    return span_slice(records->bytes, offset, next - offset);
}

/* 0 for an encoding that linkers do not use. */
static size_t size_of_pointer(const struct cfi_records *records, uint64_t encoding)
{
    const uint8_t sizes[] = {records->word_size, 0, 2, 4, 8, 0, 0, 0};
    return (encoding & 0xf0 & ~(uint64_t)DW_EH_PE_indirect) <= DW_EH_PE_pcrel &&
                   (encoding & 0xf) != DW_EH_PE_signed
               ? sizes[encoding & 7]
               : 0;
}

/* How the CIE's functions encode their addresses; DW_EH_PE_omit if that cannot be told. */
static uint64_t address_encoding(const struct cfi_records *records, const Dwarf_CIE *cie)
{
    const char *letters = cie->augmentation;
    uint64_t encoding = DW_EH_PE_absptr;
    if (letters[0] != 'z')
        return !letters[0] || strcmp(letters, "S") == 0 ? encoding : DW_EH_PE_omit;
    struct cursor data =
        cursor_at((struct span){cie->augmentation_data, cie->augmentation_data_size}, 0);
    /* The letters that have no data, such as S for a signal frame, come last. */
    for (letters++; *letters && strchr("LPR", *letters); letters++) {
        const uint64_t value = cursor_uint(&data, 1);
        if (*letters == 'R')
            encoding = value;
        if (*letters == 'P')
            cursor_take(&data, size_of_pointer(records, value) ?: UINT64_MAX);
    }
    return data.failed || strpbrk(letters, "LPR") ? DW_EH_PE_omit : encoding;
}

static struct span span_between(const uint8_t *start, const uint8_t *end)
{
    return (struct span){start, start < end ? (size_t)(end - start) : 0};
}

uint64_t cfi_records_read(const struct cfi_records *records, uint64_t offset,
                          struct cfi_function *out)
{
    Dwarf_CFI_Entry entry = {0}, parent = {0};
    *out = (struct cfi_function){.fde = read_entry(records, offset, UINT32_MAX, &entry),
                                 .fde_address = records->address + offset};
    if (!out->fde.size)
        return 0;
    const uint64_t next = offset + out->fde.size;
    if (dwarf_cfi_cie_p(&entry))
        return next;
    out->cie = read_entry(records, entry.fde.CIE_pointer, MAX_CIE_SIZE, &parent);
    if (!out->cie.size || !dwarf_cfi_cie_p(&parent))
        return next;
    const uint64_t encoding = address_encoding(records, &parent.cie);
    const size_t width = size_of_pointer(records, encoding);
    if (!width || encoding & DW_EH_PE_indirect)
        return next;
    struct cursor body = cursor_at(span_between(entry.fde.start, entry.fde.end), 0);
    out->start = cursor_uint(&body, width);
    if (encoding & DW_EH_PE_signed)
        out->start = (uint64_t)sign_extend(out->start, width);
    if (encoding & DW_EH_PE_pcrel)
        out->start += records->address + (uint64_t)(entry.fde.start - records->bytes.data);
    const uint64_t size = cursor_uint(&body, width);
    if (parent.cie.augmentation[0] == 'z')
        cursor_take(&body, cursor_leb128(&body));
    /* A linker leaves the code that it discarded in .debug_frame, at 0, on top of live code. */
    out->size = body.failed || (!out->start && !records->is_eh) ? 0 : size;
    out->fde_instructions = span_slice(body.span, body.position, cursor_remaining(&body));
    out->cie_instructions =
        span_between(parent.cie.initial_instructions, parent.cie.initial_instructions_end);
    return next;
}

/* In .eh_frame, a record's length is followed by its distance from its CIE, or in a CIE by 0. */
static void copy_record(struct span record, uint8_t *section, size_t offset)
{
    const bool is_long = span_uint(record, 0, 4) == DWARF3_LENGTH_64_BIT;
    const size_t field = offset + (is_long ? 12 : 4);
    memcpy(section + offset, record.data, record.size);
    memcpy(section + field, &(uint64_t){offset ? field : 0}, is_long ? 8 : 4);
}

void cfi_function_copy(const struct cfi_function *function, uint8_t *out)
{
    copy_record(function->cie, out, 0);
    copy_record(function->fde, out, function->cie.size);
}
