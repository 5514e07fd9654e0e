#include "native/dwarf_file.h"

#include "native/elf_view.h"
#include "native/unpack.h"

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
                               sections[LINES].bytes, sections[LINE_STRINGS].bytes};
}

void dwarf_file_close(const struct dwarf_file *file)
{
    Elf *elf = dwarf_getelf(file->dwarf);
    dwarf_end(file->dwarf);
    elf_end(elf);
}
