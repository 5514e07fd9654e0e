#include "native/dwarf_cost.h"

#include "base/leb128.h"

#include <dwarf.h>

enum {
    MAX_ATTRIBUTES = 256, /* They can take no room in an entry, yet each takes time. */
    MAX_PATH = 4096,
    ROW_SIZE = 128, /* What libdw needs for a row, which can be one byte of input. */
};

struct line_header {
    const struct dwarf_file *file;
    struct cursor cursor;
    size_t offset_size, longest_path;
};

/* Up to the one with that code; all of them if it is 0. */
static uint64_t measure_abbreviations(const struct dwarf_file *file, uint64_t table,
                                      uint64_t wanted)
{
    struct cursor cursor = cursor_at(file->abbreviations, table);
    const uint64_t start = cursor.position;
    for (uint64_t code; (code = cursor_leb128(&cursor));) {
        cursor_leb128(&cursor);
        cursor_take(&cursor, 1);
        for (uint64_t name = 1, form = 1, count = 0; name || form; count++) {
            if (count > MAX_ATTRIBUTES)
                return COST_UNBOUNDED;
            name = cursor_leb128(&cursor);
            form = cursor_leb128(&cursor);
            if (form == DW_FORM_implicit_const)
                cursor_leb128(&cursor);
        }
        if (code == wanted)
            break;
    }
    return (cursor.failed ? cursor.span.size : cursor.position) - start;
}

uint64_t dwarf_cost_of_meeting(const struct dwarf_file *file, uint64_t table, uint64_t entry)
{
    struct cursor info = cursor_at(file->info, entry);
    return measure_abbreviations(file, table, cursor_leb128(&info));
}

/* Its length, or more than MAX_PATH. */
static size_t take_path(struct line_header *header, struct cursor *from)
{
    const size_t limit = MIN(cursor_remaining(from), MAX_PATH + 1);
    const size_t length =
        limit ? strnlen((const char *)from->span.data + from->position, limit) : 0;
    cursor_take(from, length + 1);
    header->longest_path = MAX(header->longest_path, length);
    return length;
}

static void take_field(struct line_header *header, uint64_t form)
{
    struct cursor *cursor = &header->cursor;
    if (form == DW_FORM_string) {
        take_path(header, cursor);
    } else if (form == DW_FORM_line_strp) {
        struct cursor string =
            cursor_at(header->file->line_strings, cursor_uint(cursor, header->offset_size));
        take_path(header, &string);
    } else if (form == DW_FORM_sec_offset) {
        cursor_take(cursor, header->offset_size);
    } else if (form == DW_FORM_udata) {
        cursor_leb128(cursor);
    } else {
        cursor_take(cursor, form == DW_FORM_data1    ? 1
                            : form == DW_FORM_data2  ? 2
                            : form == DW_FORM_data16 ? 16
                                                     : UINT64_MAX);
    }
}

/* DWARF 5's table of folders or of files. */
static void take_entries(struct line_header *header)
{
    struct cursor *cursor = &header->cursor;
    uint64_t forms[UINT8_MAX];
    const size_t form_count = cursor_uint(cursor, 1);
    for (size_t i = 0; i < form_count; i++) {
        const uint64_t meaning = cursor_leb128(cursor);
        forms[i] = cursor_leb128(cursor);
        /* clang can embed the source, which is no path. */
        if (meaning != DW_LNCT_path && forms[i] == DW_FORM_line_strp)
            forms[i] = DW_FORM_sec_offset;
    }
    for (uint64_t left = cursor_leb128(cursor); left && form_count && !cursor->failed; left--)
        for (size_t i = 0; i < form_count; i++)
            take_field(header, forms[i]);
}

static uint64_t measure_lines(const struct dwarf_file *file, Dwarf_Die *unit)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset = UINT64_MAX;
    dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset);
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    struct line_header header = {file, cursor_at(file->lines, offset), 4,
                                 folder ? strnlen(folder, MAX_PATH + 1) : 0};
    struct cursor *cursor = &header.cursor;
    uint64_t size = cursor_uint(cursor, 4);
    if (size == DWARF3_LENGTH_64_BIT)
        size = cursor_uint(cursor, header.offset_size = 8);
    *cursor = cursor_at(span_slice(cursor->span, cursor->position, size), 0);
    const uint64_t version = cursor_uint(cursor, 2);
    cursor_take(cursor, header.offset_size + (version >= 5 ? 7 : version == 4 ? 5 : 4));
    cursor_take(cursor, cursor_uint(cursor, 1) - 1); /* The lengths of the opcodes. */
    if (version >= 5) {
        take_entries(&header);
        take_entries(&header);
    } else {
        while (take_path(&header, cursor))
            continue;
    }
    /* For each file, which can be two bytes of input, it joins the name to a copy of the folder. */
    return cursor->failed || header.longest_path > MAX_PATH
               ? COST_UNBOUNDED
               : size + size * header.longest_path / 2 / ROW_SIZE;
}

uint64_t dwarf_cost_of_reading(const struct dwarf_file *file, Dwarf_Die *unit)
{
    Dwarf_Die same;
    Dwarf_Off table = 0;
    dwarf_cu_die(unit->cu, &same, NULL, &table, NULL, NULL, NULL, NULL);
    return measure_abbreviations(file, table, 0) + measure_lines(file, unit);
}
