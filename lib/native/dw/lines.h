/* Source lines and inlined calls, from DWARF. */
#pragma once

#include "native/module.h"

/* Appends the calls that are inlined at the target's `address`, innermost first, and then
 * `function` with its file and line. Only `search` looks beyond the module's own DWARF. */
void lines_expand(struct native_module *module, uint64_t address, bool search,
                  struct source_frame function, struct arena *arena, frame_list *out);
