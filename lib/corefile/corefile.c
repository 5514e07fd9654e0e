#include "corefile/corefile.h"

#include <elf.h>

struct program_header {
    uint32_t type, flags;
    struct core_segment segment;
    uint64_t alignment;
};

struct class_sizes {
    uint16_t header, program_header, section_header;
};

static struct class_sizes sizes_of(const struct arch *arch)
{
    if (arch->word_size == 8)
        return (struct class_sizes){sizeof(Elf64_Ehdr), sizeof(Elf64_Phdr), sizeof(Elf64_Shdr)};
    return (struct class_sizes){sizeof(Elf32_Ehdr), sizeof(Elf32_Phdr), sizeof(Elf32_Shdr)};
}

/* `sections_offset` is 0 unless the count of program headers needs a section header. */
static void put_header(byte_buffer *out, const struct arch *arch, uint64_t tables_offset,
                       size_t count, uint64_t sections_offset)
{
    const struct class_sizes sizes = sizes_of(arch);
    const uint8_t class = arch->word_size == 8 ? ELFCLASS64 : ELFCLASS32;
    const uint8_t ident[EI_NIDENT] = {ELFMAG0, ELFMAG1,     ELFMAG2,   ELFMAG3,
                                      class,   ELFDATA2LSB, EV_CURRENT};
    byte_buffer_append(out, ident, sizeof ident);
    put_uint(out, ET_CORE, 2);
    put_uint(out, arch->elf_machine, 2);
    put_uint(out, EV_CURRENT, 4);
    put_uint(out, 0, arch->word_size); /* e_entry */
    put_uint(out, tables_offset, arch->word_size);
    put_uint(out, sections_offset, arch->word_size);
    put_uint(out, 0, 4); /* e_flags */
    put_uint(out, sizes.header, 2);
    put_uint(out, sizes.program_header, 2);
    put_uint(out, MIN(count, PN_XNUM), 2);
    put_uint(out, sections_offset ? sizes.section_header : 0, 2);
    put_uint(out, sections_offset ? 1 : 0, 2);
    put_uint(out, SHN_UNDEF, 2);
}

static void put_program_header(byte_buffer *out, size_t word, struct program_header header)
{
    put_uint(out, header.type, 4);
    if (word == 8)
        put_uint(out, header.flags, 4);
    put_uint(out, header.segment.file_offset, word);
    put_uint(out, header.segment.address, word);
    put_uint(out, 0, word); /* p_paddr */
    put_uint(out, header.segment.file_size, word);
    put_uint(out, header.segment.size, word);
    if (word == 4)
        put_uint(out, header.flags, 4);
    put_uint(out, header.alignment, word);
}

/* From PN_XNUM on, the count is the sh_info of a null section. */
static void put_count_section(byte_buffer *out, size_t word, size_t count)
{
    byte_buffer_append(out, NULL, 8 + 3 * word);
    put_uint(out, 1, word); /* sh_size: the number of sections. */
    put_uint(out, SHN_UNDEF, 4);
    put_uint(out, count, 4);
    byte_buffer_append(out, NULL, 2 * word);
}

static struct program_header describe_load(const struct target *target,
                                           const struct core_segment *segment)
{
    const struct mapping *mapping = mappings_find(&target->mappings, segment->address);
    /* libdwfl rounds every segment to the smallest alignment above 1, or else to pages. */
    const uint64_t place = segment->address | segment->file_offset;
    const uint64_t alignment = place % target->page_size == 0 ? target->page_size : 2 - place % 2;
    struct program_header header = {PT_LOAD, PF_R, *segment, alignment};
    if (mapping)
        header.flags = (mapping->readable ? PF_R : 0U) | (mapping->writable ? PF_W : 0U) |
                       (mapping->executable ? PF_X : 0U);
    return header;
}

uint64_t corefile_tables_size(const struct arch *arch, size_t segment_count, size_t notes_size)
{
    const struct class_sizes sizes = sizes_of(arch);
    const size_t count = segment_count + 1;
    return count * sizes.program_header + (count >= PN_XNUM ? sizes.section_header : 0U) +
           notes_size;
}

void corefile_head(const struct target *target, const segment_list *segments, size_t notes_size,
                   uint64_t tables_offset, byte_buffer *header, byte_buffer *tables)
{
    const struct arch *arch = target->arch;
    const size_t count = segments->count + 1;
    const uint64_t sections_offset = tables_offset + count * sizes_of(arch).program_header;
    put_header(header, arch, tables_offset, count, count >= PN_XNUM ? sections_offset : 0);

    const struct core_segment notes_place = {
        .file_offset = tables_offset + corefile_tables_size(arch, segments->count, 0),
        .file_size = notes_size};
    put_program_header(tables, arch->word_size,
                       (struct program_header){PT_NOTE, 0, notes_place, 4});
    VEC_EACH (segment, segments)
        put_program_header(tables, arch->word_size, describe_load(target, segment));
    if (count >= PN_XNUM)
        put_count_section(tables, arch->word_size, count);
}

void corefile_build(const struct core_description *description, const range_set *ranges,
                    const struct memory *memory, byte_buffer *out)
{
    const struct arch *arch = description->target->arch;
    byte_buffer notes = {0}, data = {0};
    segment_list segments = {0};
    corefile_notes(description, &notes);
    VEC_RESERVE(&data, ranges_total(ranges));
    VEC_EACH (range, ranges) {
        const size_t size = memory->read(memory->source, range->start, data.items + data.count,
                                         range->end - range->start);
        if (size)
            VEC_PUSH(&segments, (struct core_segment){range->start, size, data.count, size});
        data.count += size;
    }
    const uint64_t tables_offset = sizes_of(arch).header;
    VEC_EACH (segment, &segments)
        segment->file_offset +=
            tables_offset + corefile_tables_size(arch, segments.count, notes.count);
    corefile_head(description->target, &segments, notes.count, tables_offset, out, out);
    byte_buffer_append(out, notes.items, notes.count);
    byte_buffer_append(out, data.items, data.count);
    VEC_FREE(&segments);
    VEC_FREE(&notes);
    VEC_FREE(&data);
}
