#include "target/elf_file.h"

enum { SECTION_ALIGNMENT = 8 };

struct writer {
    bool wide;
    byte_buffer *out;
    size_t start;        /* Of the file in `out`. */
    byte_buffer headers; /* Of the sections. */
    byte_buffer names;
};

static uint64_t append_aligned(struct writer *writer, const void *bytes, size_t size)
{
    const size_t used = writer->out->count - writer->start;
    const uint64_t offset = align_up(used, SECTION_ALIGNMENT);
    byte_buffer_append(writer->out, NULL, offset - used);
    byte_buffer_append(writer->out, bytes, size);
    return offset;
}

static uint64_t add_name(struct writer *writer, const char *name)
{
    const uint64_t offset = writer->names.count;
    byte_buffer_append(&writer->names, name, strlen(name) + 1);
    return offset;
}

static uint64_t add_section(struct writer *writer, const struct elf_section *section, uint64_t name)
{
    const bool wide = writer->wide, stored = section->bytes.data;
    const uint64_t offset =
        stored ? append_aligned(writer, section->bytes.data, section->bytes.size) : 0;
    uint8_t entry[sizeof(Elf64_Shdr)] = {0};
    if (section->type != SHT_NULL) {
        ELF_PUT(entry, wide, Shdr, sh_name, name);
        ELF_PUT(entry, wide, Shdr, sh_type, stored ? section->type : SHT_NOBITS);
        ELF_PUT(entry, wide, Shdr, sh_flags, section->flags);
        ELF_PUT(entry, wide, Shdr, sh_addr, section->address);
        ELF_PUT(entry, wide, Shdr, sh_offset, offset);
        ELF_PUT(entry, wide, Shdr, sh_size, stored ? section->bytes.size : section->size);
        ELF_PUT(entry, wide, Shdr, sh_link, section->link);
        ELF_PUT(entry, wide, Shdr, sh_info, section->info);
        ELF_PUT(entry, wide, Shdr, sh_addralign, MIN(section->alignment, SECTION_ALIGNMENT));
        ELF_PUT(entry, wide, Shdr, sh_entsize, section->entry_size);
    }
    byte_buffer_append(&writer->headers, entry, ELF_SIZE(wide, Shdr));
    return offset;
}

static void put_segment(uint8_t *entry, bool wide, const struct elf_segment *segment)
{
    ELF_PUT(entry, wide, Phdr, p_type, segment->type);
    ELF_PUT(entry, wide, Phdr, p_flags, segment->flags);
    ELF_PUT(entry, wide, Phdr, p_vaddr, segment->address);
    ELF_PUT(entry, wide, Phdr, p_paddr, segment->address);
    ELF_PUT(entry, wide, Phdr, p_memsz, segment->memory_size);
    ELF_PUT(entry, wide, Phdr, p_align, segment->alignment);
}

static void put_header(uint8_t *bytes, const struct elf_file *file, uint64_t sections_offset)
{
    const bool wide = file->header.wide;
    const uint8_t identity[] = {
        ELFMAG0,     ELFMAG1,   ELFMAG2, ELFMAG3, wide ? ELFCLASS64 : ELFCLASS32,
        ELFDATA2LSB, EV_CURRENT};
    memcpy(bytes, identity, sizeof identity);
    ELF_PUT(bytes, wide, Ehdr, e_type, file->header.type);
    ELF_PUT(bytes, wide, Ehdr, e_machine, file->header.machine);
    ELF_PUT(bytes, wide, Ehdr, e_version, EV_CURRENT);
    ELF_PUT(bytes, wide, Ehdr, e_entry, file->header.entry);
    ELF_PUT(bytes, wide, Ehdr, e_phoff, ELF_SIZE(wide, Ehdr));
    ELF_PUT(bytes, wide, Ehdr, e_shoff, sections_offset);
    ELF_PUT(bytes, wide, Ehdr, e_ehsize, ELF_SIZE(wide, Ehdr));
    ELF_PUT(bytes, wide, Ehdr, e_phentsize, ELF_SIZE(wide, Phdr));
    ELF_PUT(bytes, wide, Ehdr, e_phnum, file->segments.count);
    ELF_PUT(bytes, wide, Ehdr, e_shentsize, ELF_SIZE(wide, Shdr));
    ELF_PUT(bytes, wide, Ehdr, e_shnum, file->sections.count + 1);
    ELF_PUT(bytes, wide, Ehdr, e_shstrndx, file->sections.count);
    bytes += ELF_SIZE(wide, Ehdr);
    for (size_t i = 0; i < file->segments.count; i++)
        put_segment(bytes + i * ELF_SIZE(wide, Phdr), wide, &file->segments.items[i]);
}

void elf_file_write_slim(const struct elf_file *file, byte_buffer *out)
{
    const bool wide = file->header.wide;
    struct writer writer = {.wide = wide, .out = out, .start = out->count};
    append_aligned(&writer, NULL,
                   ELF_SIZE(wide, Ehdr) + file->segments.count * ELF_SIZE(wide, Phdr));
    add_name(&writer, "");
    VEC_EACH (section, &file->sections)
        add_section(&writer, section, add_name(&writer, section->name));
    const uint64_t name = add_name(&writer, ".shstrtab");
    const struct elf_section names = {.type = SHT_STRTAB,
                                      .bytes = {writer.names.items, writer.names.count}};
    add_section(&writer, &names, name);
    const uint64_t sections = append_aligned(&writer, writer.headers.items, writer.headers.count);
    put_header(out->items + writer.start, file, sections);
    VEC_FREE(&writer.headers);
    VEC_FREE(&writer.names);
}
