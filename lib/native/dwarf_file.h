/* The DWARF of one file, as far as lines and inlined calls need it. */
#pragma once

#include "native/library.h"

struct dwarf_file {
    Dwarf *dwarf; /* NULL if there is none that can be read. */
    struct span info, abbreviations, lines;
};

struct dwarf_file dwarf_file_open(struct library *library, const struct elf_image *image);
void dwarf_file_close(const struct dwarf_file *file);

/* Upper bounds, in bytes of input, on what libdw decodes and keeps when it meets a unit: the
 * abbreviations up to that of the entry at `entry`, and the line table at `offset`. */
uint64_t dwarf_file_abbreviations_size(const struct dwarf_file *file, uint64_t table,
                                       uint64_t entry);
uint64_t dwarf_file_lines_size(const struct dwarf_file *file, uint64_t offset);
