#include "target/elf_file.h"

enum { MAX_SECTION_NAME = 256 };

bool elf_parse_header(struct span bytes, struct elf_header *out)
{
    const uint64_t class = span_uint(bytes, EI_CLASS, 1);
    const bool wide = class == ELFCLASS64;
    if (bytes.size < ELF_SIZE(wide, Ehdr) || memcmp(bytes.data, ELFMAG, SELFMAG) != 0 ||
        (!wide && class != ELFCLASS32) || bytes.data[EI_DATA] != ELFDATA2LSB)
        return false;
    *out = (struct elf_header){
        .wide = wide,
        .type = (uint16_t)ELF_GET(bytes, wide, Ehdr, e_type),
        .machine = (uint16_t)ELF_GET(bytes, wide, Ehdr, e_machine),
        .entry = ELF_GET(bytes, wide, Ehdr, e_entry),
        .segments_offset = ELF_GET(bytes, wide, Ehdr, e_phoff),
        .sections_offset = ELF_GET(bytes, wide, Ehdr, e_shoff),
        .segment_count = (uint16_t)ELF_GET(bytes, wide, Ehdr, e_phnum),
        .section_count = (uint16_t)ELF_GET(bytes, wide, Ehdr, e_shnum),
        .names_index = (uint16_t)ELF_GET(bytes, wide, Ehdr, e_shstrndx),
    };
    return true;
}

struct elf_segment elf_parse_segment(struct span bytes, bool wide)
{
    return (struct elf_segment){
        .type = (uint32_t)ELF_GET(bytes, wide, Phdr, p_type),
        .flags = (uint32_t)ELF_GET(bytes, wide, Phdr, p_flags),
        .offset = ELF_GET(bytes, wide, Phdr, p_offset),
        .address = ELF_GET(bytes, wide, Phdr, p_vaddr),
        .file_size = ELF_GET(bytes, wide, Phdr, p_filesz),
        .memory_size = ELF_GET(bytes, wide, Phdr, p_memsz),
        .alignment = ELF_GET(bytes, wide, Phdr, p_align),
    };
}

static struct elf_section parse_section(struct span file, struct span entry, bool wide,
                                        struct span names)
{
    const uint64_t name_offset = MIN(ELF_GET(entry, wide, Shdr, sh_name), names.size);
    struct cursor cursor = cursor_at(
        span_slice(names, name_offset, MIN(names.size - name_offset, MAX_SECTION_NAME)), 0);
    const char *name = cursor_string(&cursor);
    struct elf_section section = {
        .name = name ? name : "",
        .type = (uint32_t)ELF_GET(entry, wide, Shdr, sh_type),
        .link = (uint32_t)ELF_GET(entry, wide, Shdr, sh_link),
        .info = (uint32_t)ELF_GET(entry, wide, Shdr, sh_info),
        .flags = ELF_GET(entry, wide, Shdr, sh_flags),
        .address = ELF_GET(entry, wide, Shdr, sh_addr),
        .size = ELF_GET(entry, wide, Shdr, sh_size),
        .alignment = ELF_GET(entry, wide, Shdr, sh_addralign),
        .entry_size = ELF_GET(entry, wide, Shdr, sh_entsize),
    };
    if (section.type != SHT_NOBITS && section.type != SHT_NULL)
        section.bytes = span_slice(file, ELF_GET(entry, wide, Shdr, sh_offset), section.size);
    return section;
}

static void parse_sections(struct span bytes, struct elf_file *file)
{
    const struct elf_header *header = &file->header;
    const size_t size = ELF_SIZE(header->wide, Shdr);
    const struct span table =
        span_slice(bytes, header->sections_offset, header->section_count * size);
    const struct span names =
        parse_section(bytes, span_slice(table, header->names_index * size, size), header->wide,
                      (struct span){NULL, 0})
            .bytes;
    for (size_t at = 0; at < table.size; at += size)
        VEC_PUSH(&file->sections,
                 parse_section(bytes, span_slice(table, at, size), header->wide, names));
}

bool elf_file_parse(struct span bytes, struct elf_file *out)
{
    *out = (struct elf_file){0};
    struct elf_header header;
    if (!elf_parse_header(bytes, &header) || header.segment_count > MAX_MODULE_SEGMENTS)
        return false;
    const size_t size = ELF_SIZE(header.wide, Phdr);
    const struct span table =
        span_slice(bytes, header.segments_offset, header.segment_count * size);
    for (size_t at = 0; at < table.size; at += size)
        VEC_PUSH(&out->segments, elf_parse_segment(span_slice(table, at, size), header.wide));
    out->header = header;
    parse_sections(bytes, out);
    return true;
}

void elf_file_free(struct elf_file *file)
{
    VEC_FREE(&file->segments);
    VEC_FREE(&file->sections);
}

bool elf_file_is_module(const struct elf_file *file)
{
    return (file->header.type == ET_EXEC || file->header.type == ET_DYN) &&
           elf_file_segment(file, PT_LOAD);
}

const struct elf_segment *elf_file_segment(const struct elf_file *file, uint32_t type)
{
    VEC_EACH (segment, &file->segments)
        if (segment->type == type)
            return segment;
    return NULL;
}

const struct elf_section *elf_file_section(const struct elf_file *file, const char *name)
{
    VEC_EACH (section, &file->sections)
        if (section->bytes.data && strcmp(section->name, name) == 0)
            return section;
    return NULL;
}

const struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type)
{
    VEC_EACH (section, &file->sections)
        if (section->bytes.data && section->type == type)
            return section;
    return NULL;
}

const struct elf_segment *elf_file_load_at(const struct elf_file *file, uint64_t address)
{
    VEC_EACH (segment, &file->segments)
        if (segment->type == PT_LOAD && address - segment->address < segment->memory_size)
            return segment;
    return NULL;
}

struct span elf_whole_strings(struct span bytes)
{
    const uint8_t *last = bytes.size ? memrchr(bytes.data, '\0', bytes.size) : NULL;
    return span_slice(bytes, 0, last ? (size_t)(last + 1 - bytes.data) : 0);
}

struct span elf_file_strings(const struct elf_file *file, const struct elf_section *symbols)
{
    return symbols->link < file->sections.count
               ? elf_whole_strings(file->sections.items[symbols->link].bytes)
               : (struct span){NULL, 0};
}

struct span elf_notes_build_id(struct span notes, uint64_t alignment)
{
    alignment = alignment == 8 ? 8 : 4;
    for (uint64_t at = 0; at + sizeof(Elf32_Nhdr) <= MIN(notes.size, MAX_NOTES_SIZE);) {
        const uint64_t name_size = span_uint(notes, at, 4), size = span_uint(notes, at + 4, 4);
        const struct span name = span_slice(notes, at + sizeof(Elf32_Nhdr), name_size);
        const uint64_t description = align_up(at + sizeof(Elf32_Nhdr) + name_size, alignment);
        if (span_uint(notes, at + 8, 4) == NT_GNU_BUILD_ID && name.size == sizeof "GNU" &&
            memcmp(name.data, "GNU", name.size) == 0 && size <= MAX_BUILD_ID)
            return span_slice(notes, description, size);
        at = align_up(description + size, alignment);
    }
    return (struct span){NULL, 0};
}
