/* Separate debug files. One is used only if its build id or checksum is the one that is asked for.
 */
#pragma once

#include "native/library.h"

/* By build id, then by .gnu_debuglink, then from debuginfod if that is allowed. NULL if none. */
const struct opened_elf *debug_file_of(struct library *library);
/* The file that dwz made of what several debug files have in common, by `user`'s link to it. */
const struct opened_elf *debug_file_shared(struct library *library, const struct opened_elf *user,
                                           struct span link);
/* MiniDebugInfo: a compressed symbol table inside the module. */
const struct opened_elf *debug_file_embedded(struct library *library);
