/* What elfutils sees of a file: the sections that we pick, and nothing else.
 *
 * Given the file itself, it would unpack every section that it knows, whatever its size, and open
 * the paths that the file names, which may be FIFOs. */
#pragma once

#include "native/library.h"

/* Of each section, the name, address and bytes count; an empty one is left out. The bytes are not
 * copied, and must outlive the handle. End it with `elf_end`. */
Elf *elf_view_open(const struct library *library, const struct elf_section *sections, size_t count);
