/* The compressed parts of modules and debug files. */
#pragma once

#include "native/library.h"

/* How a section is stored. */
struct packing {
    bool is_compressed;
    uint32_t method;   /* An ELFCOMPRESS_ constant. */
    struct span bytes; /* Without the header. */
    uint64_t size;     /* Unpacked, as the file claims. */
};

/* The section with that name, which starts with ".debug_", or its ".zdebug_" form. NULL if there is
 * none, or no image. */
const struct elf_section *unpack_find_dwarf(const struct elf_image *image, const char *name);
/* Reads the section's header, in the standard form or in GNU's older one. */
struct packing unpack_inspect(const struct elf_image *image, const struct elf_section *section);
/* Writes the `size` bytes of contents. False if they are damaged. */
bool unpack_into(const struct packing *packing, uint8_t *out);
/* The contents, for the life of the unwinder; empty if they are damaged or past the limit. */
struct span unpack_section(struct library *library, const struct elf_image *image,
                           const struct elf_section *section);
/* The same for the ELF file in .gnu_debugdata. */
struct span unpack_embedded(struct library *library, const struct elf_image *image);
/* About how large the file is when compressed, from samples; 0 for a small one. Limits grow with
 * this, since a large file of zeros costs nothing to send. */
uint64_t unpack_estimate_shipped(const struct elf_image *image);
