/* From an address to the DWARF unit and scopes that hold it.
 *
 * libdw's own lookup needs .debug_aranges, which clang omits, and takes the code that a linker
 * discarded for code at address 0. */
#pragma once

#include "native/library.h"

enum { MAX_SCOPE_DEPTH = 256 };

/* `shared` is the dwz file that `image` links to, or NULL. NULL if there are no units to read. */
struct line_index *line_index_open(struct library *library, const struct elf_image *image,
                                   const struct elf_image *shared);
void line_index_close(struct line_index *index);

/* False if no unit with usable lines holds the address. The scopes are its function, if there is
 * one, and the blocks and inlined calls in that, from the outside in. */
bool line_index_find(struct line_index *index, uint64_t address, Dwarf_Die *unit,
                     Dwarf_Die scopes[MAX_SCOPE_DEPTH], size_t *count);
