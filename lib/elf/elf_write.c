#include "elf/elf_write.h"

enum { SECTION_ALIGNMENT = 8 };

/* Appends whichever of the two forms of a structure belongs to the class. */
static void encode(byte_buffer *out, bool wide, Elf_Type type, void *if_wide, void *if_narrow)
{
    const size_t size = (wide ? elf64_fsize : elf32_fsize)(type, 1, EV_CURRENT);
    byte_buffer_append(out, NULL, size);
    const Elf_Data from = {wide ? if_wide : if_narrow, type, EV_CURRENT, .d_size = size};
    Elf_Data to = {out->items + out->count - size, type, EV_CURRENT, .d_size = size};
    (wide ? elf64_xlatetof : elf32_xlatetof)(&to, &from, ELFDATA2LSB);
}

void elf_append_header(byte_buffer *out, bool wide, GElf_Ehdr header)
{
    const uint8_t ident[EI_NIDENT] = {
        ELFMAG0,     ELFMAG1,   ELFMAG2, ELFMAG3, wide ? ELFCLASS64 : ELFCLASS32,
        ELFDATA2LSB, EV_CURRENT};
    header.e_version = EV_CURRENT;
    header.e_ehsize = ELF_SIZE(wide, Ehdr);
    header.e_phentsize = ELF_SIZE(wide, Phdr);
    header.e_shentsize = header.e_shnum ? ELF_SIZE(wide, Shdr) : 0;
    Elf32_Ehdr narrow = {{0},
                         header.e_type,
                         header.e_machine,
                         header.e_version,
                         (uint32_t)header.e_entry,
                         (uint32_t)header.e_phoff,
                         (uint32_t)header.e_shoff,
                         header.e_flags,
                         header.e_ehsize,
                         header.e_phentsize,
                         header.e_phnum,
                         header.e_shentsize,
                         header.e_shnum,
                         header.e_shstrndx};
    memcpy(wide ? header.e_ident : narrow.e_ident, ident, sizeof ident);
    encode(out, wide, ELF_T_EHDR, &header, &narrow);
}

void elf_append_segment(byte_buffer *out, bool wide, GElf_Phdr entry)
{
    Elf32_Phdr narrow = {entry.p_type,
                         (uint32_t)entry.p_offset,
                         (uint32_t)entry.p_vaddr,
                         (uint32_t)entry.p_paddr,
                         (uint32_t)entry.p_filesz,
                         (uint32_t)entry.p_memsz,
                         entry.p_flags,
                         (uint32_t)entry.p_align};
    encode(out, wide, ELF_T_PHDR, &entry, &narrow);
}

void elf_append_section(byte_buffer *out, bool wide, GElf_Shdr entry)
{
    Elf32_Shdr narrow = {entry.sh_name,
                         entry.sh_type,
                         (uint32_t)entry.sh_flags,
                         (uint32_t)entry.sh_addr,
                         (uint32_t)entry.sh_offset,
                         (uint32_t)entry.sh_size,
                         entry.sh_link,
                         entry.sh_info,
                         (uint32_t)entry.sh_addralign,
                         (uint32_t)entry.sh_entsize};
    encode(out, wide, ELF_T_SHDR, &entry, &narrow);
}

struct writer {
    bool wide;
    byte_buffer *out;
    size_t start;        /* Of the file in `out`. */
    byte_buffer headers; /* Of the sections. */
    byte_buffer names;
};

/* Returns their offset in the file. */
static uint64_t append_aligned(struct writer *writer, const void *bytes, size_t size)
{
    const size_t used = writer->out->count - writer->start;
    const uint64_t offset = align_up(used, SECTION_ALIGNMENT);
    byte_buffer_append(writer->out, NULL, offset - used);
    byte_buffer_append(writer->out, bytes, size);
    return offset;
}

static uint32_t add_name(struct writer *writer, const char *name)
{
    const uint32_t offset = (uint32_t)writer->names.count;
    byte_buffer_append(&writer->names, name, strlen(name) + 1);
    return offset;
}

static void add_section(struct writer *writer, const struct elf_section *section, uint32_t name)
{
    GElf_Shdr entry = {name,
                       SHT_NOBITS,
                       section->flags,
                       section->address,
                       0,
                       section->size,
                       section->link,
                       section->info,
                       MIN(section->alignment, SECTION_ALIGNMENT),
                       section->entry_size};
    if (section->bytes.data) {
        entry.sh_type = section->type;
        entry.sh_offset = append_aligned(writer, section->bytes.data, section->bytes.size);
        entry.sh_size = section->bytes.size;
    }
    elf_append_section(&writer->headers, writer->wide,
                       section->type == SHT_NULL ? (GElf_Shdr){0} : entry);
}

void elf_file_write_slim(const struct elf_file *file, byte_buffer *out)
{
    const bool wide = file->header.wide;
    struct writer writer = {.wide = wide, .out = out, .start = out->count};
    byte_buffer_append(out, NULL, ELF_SIZE(wide, Ehdr));
    VEC_EACH (segment, &file->segments)
        elf_append_segment(out, wide,
                           (GElf_Phdr){segment->type, segment->flags, 0, segment->address,
                                       segment->address, 0, segment->memory_size,
                                       segment->alignment});
    add_name(&writer, "");
    VEC_EACH (section, &file->sections)
        add_section(&writer, section, add_name(&writer, section->name));
    const uint32_t name = add_name(&writer, ".shstrtab");
    const struct elf_section names = {.type = SHT_STRTAB,
                                      .bytes = {writer.names.items, writer.names.count}};
    add_section(&writer, &names, name);
    const GElf_Ehdr header = {
        .e_type = file->header.type,
        .e_machine = file->header.machine,
        .e_entry = file->header.entry,
        .e_phoff = ELF_SIZE(wide, Ehdr),
        .e_shoff = append_aligned(&writer, writer.headers.items, writer.headers.count),
        .e_phnum = (uint16_t)file->segments.count,
        .e_shnum = (uint16_t)(file->sections.count + 1),
        .e_shstrndx = (uint16_t)file->sections.count};
    const size_t end = out->count;
    out->count = writer.start; /* The header goes into the room that was left for it. */
    elf_append_header(out, wide, header);
    out->count = end;
    VEC_FREE(&writer.headers);
    VEC_FREE(&writer.names);
}
