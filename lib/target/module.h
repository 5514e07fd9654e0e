/* An ELF file that is loaded in the target, and the copies of it that are proven to match. */
#pragma once

#include "base/cursor.h"

struct target;

struct module {
    const char *path;    /* In the target's own root; "[vdso]" for the vDSO. */
    uint64_t start, end; /* From its PT_LOAD headers. */
    uint64_t bias;       /* Added to an address in the file. */
    struct span build_id;
    bool is_executable;
};

enum image_origin {
    IMAGE_SIDECAR, /* Headers, unwind data and symbols only. */
    IMAGE_FILE,    /* The whole file, from this machine. */
    IMAGE_MEMORY,  /* Rebuilt from the target's memory: no section headers. */
};

/* An ELF file in our memory. It is privately writable, as `elf_memory` wants. */
struct module_image {
    struct span bytes;
    const char *path; /* On this machine, for IMAGE_FILE. */
};

/* Found on first use and kept until the target closes. NULL if there is none of that origin. */
const struct module_image *module_image(const struct target *target, struct module *module,
                                        enum image_origin origin);

/* Where a file was sought, and why each candidate was refused. NULL if there is nothing to say. */
const char *module_search_log(const struct module *module);
