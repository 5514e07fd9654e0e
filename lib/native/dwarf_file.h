/* The DWARF of one file, as far as lines and inlined calls need it. */
#pragma once

#include "native/library.h"

struct dwarf_file {
    Dwarf *dwarf; /* NULL if there is none that can be read. */
    struct span info, abbreviations, lines, line_strings;
};

struct dwarf_file dwarf_file_open(struct library *library, const struct elf_image *image);
void dwarf_file_close(const struct dwarf_file *file);
