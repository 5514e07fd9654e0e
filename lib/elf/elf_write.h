/* Writing little-endian ELF of either class into memory. libelf encodes each structure; the caller
 * places it, since `elf_update` can write only a whole file to a descriptor. */
#pragma once

#include "elf/elf_file.h"

/* Appends an ELF header. It fills in e_ident, e_version and the sizes of the structures. */
void elf_append_header(byte_buffer *out, bool wide, GElf_Ehdr header);
/* Each appends one entry of a table. */
void elf_append_segment(byte_buffer *out, bool wide, GElf_Phdr entry);
void elf_append_section(byte_buffer *out, bool wide, GElf_Shdr entry);

/* Appends an ELF file that has the given sections, and segments with addresses but no bytes. */
void elf_file_write_slim(const struct elf_file *file, byte_buffer *out);
