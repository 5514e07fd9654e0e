/* An ELF file that is made in memory for elfutils, of the sections that it is to see. */
#pragma once

#include "process/target.h"

#include <libelf.h>

struct view_section {
    const char *name;
    uint64_t address, size;
    uint8_t *bytes; /* Set by `elf_view_create`: zeroed room for the contents. */
};

/* Lays out a file with those sections, less the empty ones, and one segment that spans the module.
 * The caller fills the sections, gives the file to `elf_memory`, and frees it after `elf_end`. */
char *elf_view_create(const struct arch *arch, const struct module *mapped,
                      struct view_section *sections, size_t count, size_t *size);
