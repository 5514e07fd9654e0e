/* Separate debug files. One is used only if it has the build id or checksum that is asked for. */
#pragma once

#include "native/library.h"

/* By build id, then by .gnu_debuglink, then from debuginfod if that is allowed. NULL if none. */
const struct elf_image *debug_file_of(struct library *library);
/* The file that dwz made of what several debug files have in common, by `user`'s link to it. */
const struct elf_image *debug_file_shared(struct library *library, const struct elf_image *user,
                                          struct span link);
/* MiniDebugInfo: a compressed symbol table inside the module. */
const struct elf_image *debug_file_embedded(struct library *library);
