/* The compressed parts of modules and debug files. */
#pragma once

#include "native/module.h"

/* How a section is stored. */
struct packing {
    bool is_compressed;
    uint32_t method;   /* An ELFCOMPRESS_ constant. */
    struct span bytes; /* Without the header. */
    uint64_t size;     /* Unpacked, as the file claims. */
};

/* The section with that name, which starts with ".debug_", or its ".zdebug_" form. NULL if there is
 * none, or no image. */
const struct elf_section *compressed_find_section(const struct elf_image *image, const char *name);
/* Reads the section's header, in the standard form or in GNU's older one. */
struct packing compressed_inspect(const struct elf_image *image, const struct elf_section *section);
/* Writes the `size` bytes of contents. False if they are damaged. */
bool compressed_unpack(const struct packing *packing, uint8_t *out);
/* The contents, for the life of the unwinder; empty if they are damaged or past the limit. */
struct span compressed_contents(struct native_module *module, const struct elf_image *image,
                                const struct elf_section *section);
/* MiniDebugInfo: the ELF file with a symbol table in .gnu_debugdata, or NULL. Call it once. */
const struct elf_image *compressed_mini_debug_file(struct native_module *module);
/* About how large the file is when compressed, from samples; 0 for a small one. Limits grow with
 * this, since a large file of zeros costs nothing to send. */
uint64_t compressed_estimate_size(const struct elf_image *image);
