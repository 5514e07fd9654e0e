/* From an address to the DWARF unit and function that hold it.
 *
 * libdw's own lookup needs .debug_aranges, which clang omits, and takes the code that a linker
 * discarded for code at address 0. */
#pragma once

#include "base/common.h"

#include <elfutils/libdw.h>

struct line_index;

/* Takes both; `shared` is the dwz file's, or NULL. */
struct line_index *line_index_open(Dwarf *dwarf, Dwarf *shared);
void line_index_close(struct line_index *index);

/* False if no unit holds the address. `function->addr` is NULL if no function does. */
bool line_index_find(struct line_index *index, uint64_t address, Dwarf_Die *unit,
                     Dwarf_Die *function);
