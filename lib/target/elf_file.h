/* ELF structures of either class, read from untrusted bytes at any alignment. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

#include <elf.h>

/* `type` is Ehdr, Phdr, Shdr, Sym, Dyn...; `wide` picks ELF64. */
#define ELF_SIZE(wide, type) ((wide) ? sizeof(Elf64_##type) : sizeof(Elf32_##type))
#define ELF_OFFSET(wide, type, member)                                                             \
    elf_pick(wide, offsetof(Elf64_##type, member), offsetof(Elf32_##type, member))
#define ELF_WIDTH(wide, type, member)                                                              \
    elf_pick(wide, sizeof(((Elf64_##type *)0)->member), sizeof(((Elf32_##type *)0)->member))
/* A member of the structure at the start of a span; 0 if it is not inside. */
#define ELF_GET(span, wide, type, member)                                                          \
    span_uint(span, ELF_OFFSET(wide, type, member), ELF_WIDTH(wide, type, member))
#define ELF_PUT(bytes, wide, type, member, value)                                                  \
    memcpy((bytes) + ELF_OFFSET(wide, type, member), &(uint64_t){value},                           \
           ELF_WIDTH(wide, type, member))

static inline size_t elf_pick(bool wide, size_t if_wide, size_t if_narrow)
{
    return wide ? if_wide : if_narrow;
}

/* What lines and inlined calls need: not the locations of variables, macros or indexes. */
#define LINE_DWARF_SECTIONS                                                                        \
    ".debug_info", ".debug_abbrev", ".debug_line", ".debug_str", ".debug_line_str",                \
        ".debug_str_offsets", ".debug_addr", ".debug_ranges", ".debug_rnglists"

enum { MAX_MODULE_SEGMENTS = 256, MAX_BUILD_ID = 64, MAX_NOTES_SIZE = 4096 };

struct elf_header {
    bool wide;
    uint16_t type, machine;
    uint64_t entry, segments_offset, sections_offset;
    uint16_t segment_count, section_count, names_index;
};

struct elf_segment {
    uint32_t type, flags;
    uint64_t offset, address, file_size, memory_size, alignment;
};

struct elf_section {
    const char *name;
    uint32_t type, link, info;
    uint64_t flags, address, size, alignment, entry_size;
    struct span bytes; /* Its data is NULL if the file does not have them. */
};

struct elf_file {
    struct elf_header header;
    VEC(struct elf_segment) segments;
    VEC(struct elf_section) sections;
};

/* False unless the bytes start with a little-endian ELF header. */
bool elf_parse_header(struct span bytes, struct elf_header *out);
struct elf_segment elf_parse_segment(struct span bytes, bool wide);

/* The result points into `bytes`. Zeroed on failure. */
bool elf_file_parse(struct span bytes, struct elf_file *out);
void elf_file_free(struct elf_file *file);
/* Whether it is an executable or a shared library, with something to load. */
bool elf_file_is_module(const struct elf_file *file);

/* The first of its kind, or NULL. Sections count only if they have bytes. */
const struct elf_segment *elf_file_segment(const struct elf_file *file, uint32_t type);
const struct elf_section *elf_file_section(const struct elf_file *file, const char *name);
const struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type);
/* The PT_LOAD whose memory holds an address of the file, or NULL. */
const struct elf_segment *elf_file_load_at(const struct elf_file *file, uint64_t address);
/* A table of strings, up to its last terminator. */
struct span elf_whole_strings(struct span bytes);
/* That of a symbol table; may be empty. */
struct span elf_file_strings(const struct elf_file *file, const struct elf_section *symbols);

/* The build id among the first MAX_NOTES_SIZE bytes of notes; empty if there is none. */
struct span elf_notes_build_id(struct span notes, uint64_t alignment);

/* Appends an ELF file that has the given sections, and segments with addresses but no bytes. */
void elf_file_write_slim(const struct elf_file *file, byte_buffer *out);
