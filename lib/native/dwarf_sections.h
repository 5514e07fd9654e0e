/* Compressed DWARF sections. */
#pragma once

#include "native/library.h"

/* To be called before libdw opens the file, since it unpacks every section that it knows. Hides
 * the large ones that are of no use here, and unpacks zstd, which elfutils 0.188 cannot. */
void dwarf_sections_prepare(const struct opened_elf *file, struct arena *arena);
