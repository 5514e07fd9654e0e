/* The compressed parts of modules and debug files, unpacked within one limit for the whole report.
 * What is returned lives as long as the unwinder. */
#pragma once

#include "native/library.h"

/* The section ".debug_" and that ending, compressed in either way or not. `image` may be NULL. */
const struct elf_section *unpack_find_dwarf(const struct elf_image *image, const char *ending);
/* Its contents; empty if it is missing, damaged or past the limit. */
struct span unpack_dwarf(struct library *library, const struct elf_image *image,
                         const char *ending);

/* The ELF file in .gnu_debugdata; empty likewise. */
struct span unpack_embedded(struct library *library, const struct elf_image *image);
