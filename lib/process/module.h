/* An ELF file that is loaded in the target, and the copies of it that are proven to match. */
#pragma once

#include "elf/elf_file.h"

struct target;

struct module {
    const char *path;    /* In the target's own root; "[vdso]" for the vDSO. */
    uint64_t start, end; /* From its PT_LOAD headers. */
    uint64_t bias;       /* Added to an address in the file. */
    struct span build_id;
    bool is_executable;
    struct module_state *state; /* Private to this folder. */
};

enum image_origin {
    IMAGE_SIDECAR, /* Headers, unwind data and symbols only. */
    IMAGE_FILE,    /* The whole file, from this machine. */
    IMAGE_MEMORY,  /* Rebuilt from the target's memory: unwind data and dynamic symbols. */
};

/* Found on first use and kept until the target closes. NULL if there is none of that origin.
 *
 * Those from a sidecar or from memory are laid out like a separate debug file: find their contents
 * by section, since their PT_LOADs have the right addresses but no bytes. A sidecar's .symtab has
 * only code symbols, sorted by address whatever their binding. */
const struct elf_image *module_image(const struct target *target, struct module *module,
                                     enum image_origin origin);

/* Names a separate debug file that matches, so that a sidecar can take its function names. */
void module_set_debug_file(const struct target *target, struct module *module, const char *path);

/* Where a file was sought, and why each candidate was refused. NULL if there is nothing to say. */
const char *module_search_log(const struct module *module);
