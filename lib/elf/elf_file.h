/* Little-endian ELF of either class, read through libelf from untrusted bytes. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

#include <gelf.h>

/* The size in a file of an Ehdr, Phdr, Shdr, Sym or Chdr; `wide` picks ELF64. */
#define ELF_SIZE(wide, type) ((wide) ? sizeof(Elf64_##type) : sizeof(Elf32_##type))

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

typedef VEC(struct elf_segment) elf_segment_list;

/* The headers of a file, or of a module that was put together from a process's memory. */
struct elf_file {
    struct elf_header header;
    elf_segment_list segments;
    VEC(struct elf_section) sections; /* By their numbers in the file. */
};

/* An ELF file in our memory, parsed. */
struct elf_image {
    bool sought;       /* For whoever finds it on first use. */
    struct span bytes; /* Empty if there is none. */
    struct elf_file elf;
    const char *path; /* If it is a file on this machine. */
};

/* False unless the bytes start with a little-endian ELF header. */
bool elf_parse_header(struct span bytes, struct elf_header *out);
/* Appends the whole entries of a table of program headers, or of a part of one. */
void elf_parse_segments(struct span table, bool wide, elf_segment_list *out);
/* The result points into `bytes`, and needs `elf_file_free`. Zeroed on failure. */
bool elf_file_parse(struct span bytes, struct elf_file *out);
/* Frees the segments and the sections. The header stays. */
void elf_file_free(struct elf_file *file);

/* Maps a whole ELF file of any type. False, with nothing mapped, if it is none. */
bool elf_image_map(struct elf_image *image, int fd);
/* Leaves only `sought`. */
void elf_image_unmap(struct elf_image *image);

/* Whether it is an executable or a shared library, with something to load. */
bool elf_file_is_module(const struct elf_file *file);
/* The first of its kind, or NULL. Sections count only if they have bytes; `image` may be NULL. */
const struct elf_segment *elf_file_segment(const struct elf_file *file, uint32_t type);
const struct elf_section *elf_file_section(const struct elf_file *file, const char *name);
const struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type);
const struct elf_section *elf_image_section(const struct elf_image *image, const char *name);
/* The PT_LOAD whose memory holds an address of the file, or NULL. */
const struct elf_segment *elf_file_load_at(const struct elf_file *file, uint64_t address);
/* The strings of a symbol table; may be empty. */
struct span elf_file_strings(const struct elf_file *file, const struct elf_section *symbols);

/* The build id among the first MAX_NOTES_SIZE bytes of notes, in place; empty if there is none. */
struct span elf_notes_build_id(struct span notes, uint64_t alignment);
/* Whether the file has a build id, and it is this one. */
bool elf_image_has_build_id(const struct elf_image *image, struct span wanted);
/* Where a debug folder keeps the file with a build id, which is not empty. The caller frees it. */
char *elf_debug_path(const char *folder, struct span build_id);

/* The value of a defined dynamic symbol. It scans the table, so it is for a few look-ups. */
bool elf_find_export(const struct elf_file *file, const char *name, uint64_t *value);

/* The entries of a symbol table. These are inline because a report goes through all of libjvm's. */
static inline size_t elf_symbol_count(const struct elf_file *file, const struct elf_section *table)
{
    return table->bytes.size / ELF_SIZE(file->header.wide, Sym);
}

/* `index` is below the count. */
static inline Elf64_Sym elf_symbol_at(const struct elf_file *file, const struct elf_section *table,
                                      size_t index)
{
    Elf64_Sym symbol;
    Elf32_Sym narrow;
    if (file->header.wide)
        return *(Elf64_Sym *)memcpy(&symbol, table->bytes.data + index * sizeof symbol,
                                    sizeof symbol);
    memcpy(&narrow, table->bytes.data + index * sizeof narrow, sizeof narrow);
    return (Elf64_Sym){narrow.st_name,  narrow.st_info,  narrow.st_other,
                       narrow.st_shndx, narrow.st_value, narrow.st_size};
}

/* Assembly often gives no type. Mapping symbols and labels have none either, but are local. */
static inline bool elf_symbol_is_function(const struct elf_file *file, const Elf64_Sym *symbol)
{
    const unsigned type = ELF64_ST_TYPE(symbol->st_info);
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS || !symbol->st_name)
        return false;
    if (type != STT_NOTYPE)
        return type == STT_FUNC || type == STT_GNU_IFUNC;
    if (symbol->st_shndx >= file->sections.count)
        return false;
    const struct elf_section *section = &file->sections.items[symbol->st_shndx];
    return section->flags & SHF_EXECINSTR && symbol->st_value - section->address < section->size &&
           (symbol->st_size || ELF64_ST_BIND(symbol->st_info) != STB_LOCAL);
}

/* .eh_frame_hdr: where each function starts and where its record is, sorted by the former. */
struct frame_index {
    struct span entries;
    size_t count; /* 0 unless the file has an index, in the encoding that linkers use. */
    uint64_t address;
};

/* Both are addresses of the file. */
struct frame_index_entry {
    uint64_t start, record;
};

/* It points into the file's bytes. */
struct frame_index frame_index_of(const struct elf_file *file);
/* `number` is below the count. */
struct frame_index_entry frame_index_at(const struct frame_index *index, size_t number);
/* The last function that starts at or below the address; false if there is none. */
bool frame_index_find(const struct frame_index *index, uint64_t address,
                      struct frame_index_entry *out);
