#include "native/dwarf_file.h"

#include "base/leb128.h"
#include "native/elf_view.h"
#include "native/unpack.h"

#include <dwarf.h>

struct dwarf_file dwarf_file_open(struct library *library, const struct elf_image *image)
{
    enum { INFO, ABBREVIATIONS, LINES, STRINGS, LINE_STRINGS }; /* As the list begins. */
    static const char *const NAMES[] = {LINE_DWARF_SECTIONS};
    struct elf_section sections[ARRAY_SIZE(NAMES)];
    for (size_t i = 0; i < ARRAY_SIZE(NAMES); i++) {
        const struct span bytes = unpack_dwarf(library, image, NAMES[i] + strlen(".debug_"));
        /* elfutils 0.188 trusts the last string to end. */
        sections[i] = (struct elf_section){NAMES[i], .bytes = i == STRINGS || i == LINE_STRINGS
                                                                  ? elf_whole_strings(bytes)
                                                                  : bytes};
    }
    Elf *elf = elf_view_open(library, sections, ARRAY_SIZE(sections));
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (!dwarf)
        elf_end(elf);
    return (struct dwarf_file){dwarf, sections[INFO].bytes, sections[ABBREVIATIONS].bytes,
                               sections[LINES].bytes};
}

void dwarf_file_close(const struct dwarf_file *file)
{
    Elf *elf = dwarf_getelf(file->dwarf);
    dwarf_end(file->dwarf);
    elf_end(elf);
}

uint64_t dwarf_file_abbreviations_size(const struct dwarf_file *file, uint64_t table,
                                       uint64_t entry)
{
    struct cursor info = cursor_at(file->info, entry);
    struct cursor cursor = cursor_at(file->abbreviations, table);
    const uint64_t wanted = cursor_leb128(&info), start = cursor.position;
    for (uint64_t code = 0; code != wanted && (code = cursor_leb128(&cursor));) {
        cursor_leb128(&cursor);
        cursor_take(&cursor, 1);
        for (uint64_t name = 1, form = 1; name || form;) {
            name = cursor_leb128(&cursor);
            form = cursor_leb128(&cursor);
            if (form == DW_FORM_implicit_const)
                cursor_leb128(&cursor);
        }
    }
    return (cursor.failed ? cursor.span.size : cursor.position) - start;
}

uint64_t dwarf_file_lines_size(const struct dwarf_file *file, uint64_t offset)
{
    const uint64_t length = span_uint(file->lines, offset, 4);
    return length == DWARF3_LENGTH_64_BIT ? span_uint(file->lines, offset + 4, 8) : length;
}
