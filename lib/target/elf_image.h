/* An ELF file in our memory, parsed. */
#pragma once

#include "target/elf_file.h"

struct elf_image {
    bool sought;       /* For whoever finds it on first use. */
    struct span bytes; /* Empty if there is none. */
    struct elf_file elf;
    const char *path; /* If it is a file on this machine. */
};

/* Maps a whole ELF file of any type. False, with nothing mapped, if it is none. */
bool elf_image_map(struct elf_image *image, int fd);
void elf_image_unmap(struct elf_image *image);

/* The first section with that name and with contents; `image` may be NULL. */
const struct elf_section *elf_image_section(const struct elf_image *image, const char *name);
bool elf_image_has_build_id(const struct elf_image *image, struct span wanted);
