#include "capture/write/corefile.h"

#include "elf/elf_write.h"

static GElf_Phdr load_header(const struct target *target, const struct core_segment *segment)
{
    const struct mapping *mapping = mappings_find(&target->mappings, segment->address);
    /* libdwfl rounds every segment to the smallest alignment above 1, or else to pages. */
    const uint64_t place = segment->address | segment->file_offset;
    const uint64_t alignment = place % target->page_size == 0 ? target->page_size : 2 - place % 2;
    GElf_Phdr header = {PT_LOAD,          PF_R,     segment->file_offset,
                        segment->address, 0,        segment->file_size,
                        segment->size,    alignment};
    if (mapping)
        header.p_flags = (mapping->readable ? PF_R : 0U) | (mapping->writable ? PF_W : 0U) |
                         (mapping->executable ? PF_X : 0U);
    return header;
}

uint64_t corefile_tables_size(const struct arch *arch, size_t segment_count, size_t notes_size)
{
    const bool wide = arch->word_size == 8;
    const size_t count = segment_count + 1;
    return count * ELF_SIZE(wide, Phdr) + (count >= PN_XNUM ? ELF_SIZE(wide, Shdr) : 0) +
           notes_size;
}

void corefile_head(const struct target *target, const segment_list *segments, size_t notes_size,
                   uint64_t tables_offset, byte_buffer *header, byte_buffer *tables)
{
    const struct arch *arch = target->arch;
    const size_t count = segments->count + 1;
    /* From PN_XNUM on, the count is the sh_info of a null section. */
    const bool wide = arch->word_size == 8, extended = count >= PN_XNUM;
    elf_append_header(
        header, wide,
        (GElf_Ehdr){.e_type = ET_CORE,
                    .e_machine = arch->elf_machine,
                    .e_phoff = tables_offset,
                    .e_shoff = extended ? tables_offset + count * ELF_SIZE(wide, Phdr) : 0,
                    .e_phnum = (uint16_t)MIN(count, PN_XNUM),
                    .e_shnum = extended});
    const uint64_t notes_offset = tables_offset + corefile_tables_size(arch, segments->count, 0);
    elf_append_segment(
        tables, wide,
        (GElf_Phdr){PT_NOTE, .p_offset = notes_offset, .p_filesz = notes_size, .p_align = 4});
    VEC_EACH (segment, segments)
        elf_append_segment(tables, wide, load_header(target, segment));
    if (extended)
        elf_append_section(tables, wide, (GElf_Shdr){.sh_size = 1, .sh_info = (uint32_t)count});
}

void corefile_build(const struct core_description *description, const range_set *ranges,
                    byte_buffer *out)
{
    const struct memory *memory = &description->target->memory;
    const struct arch *arch = description->target->arch;
    AUTO_VEC byte_buffer notes = {0}, data = {0};
    AUTO_VEC segment_list segments = {0};
    corefile_notes(description, &notes);
    VEC_RESERVE(&data, ranges_total(ranges));
    VEC_EACH (range, ranges) {
        const size_t size = memory->read(memory->source, range->start, data.items + data.count,
                                         range->end - range->start);
        if (size)
            VEC_PUSH(&segments, (struct core_segment){range->start, size, data.count, size});
        data.count += size;
    }
    const uint64_t tables_offset = ELF_SIZE(arch->word_size == 8, Ehdr);
    VEC_EACH (segment, &segments)
        segment->file_offset +=
            tables_offset + corefile_tables_size(arch, segments.count, notes.count);
    corefile_head(description->target, &segments, notes.count, tables_offset, out, out);
    byte_buffer_append(out, notes.items, notes.count);
    byte_buffer_append(out, data.items, data.count);
}
