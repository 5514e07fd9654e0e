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

static uint64_t readable_size(const struct memory *memory, struct range range)
{
    uint8_t bytes[4096];
    uint64_t at = range.start;
    for (size_t wanted = 0, got = 0; at < range.end && got == wanted; at += got) {
        wanted = MIN(range.end - at, sizeof bytes);
        got = memory->read(memory->source, at, bytes, wanted);
    }
    return at - range.start;
}

static bool next_scraps(const struct core_stream *core, size_t *position, range_set *out)
{
    AUTO_VEC range_set batch = {0};
    for (out->count = 0; !out->count && byte_set_next(core->scraps, position, &batch);)
        ranges_subtract(&batch, &core->ranges, out);
    return out->count;
}

void corefile_open(const struct core_description *description, const range_set *ranges,
                   const struct byte_set *scraps, struct core_stream *out)
{
    const struct arch *arch = description->target->arch;
    *out = (struct core_stream){.memory = description->target->memory, .scraps = scraps};
    VEC_EACH (range, ranges) {
        const uint64_t size = readable_size(&out->memory, *range);
        if (size)
            VEC_PUSH(&out->segments, (struct core_segment){range->start, size, 0, size});
        ranges_add(&out->ranges, range->start, range->start + size);
    }
    AUTO_VEC byte_buffer notes = {0};
    corefile_notes(description, &notes);
    size_t notes_size = notes.count;
    AUTO_VEC range_set batch = {0};
    for (size_t position = 0; next_scraps(out, &position, &batch);)
        notes_size += corefile_scraps_note_size(&batch);

    const uint64_t tables_offset = ELF_SIZE(arch->word_size == 8, Ehdr);
    out->size = out->notes_end =
        tables_offset + corefile_tables_size(arch, out->segments.count, notes_size);
    VEC_EACH (segment, &out->segments) {
        segment->file_offset = out->size;
        out->size += segment->size;
    }
    corefile_head(description->target, &out->segments, notes_size, tables_offset, &out->part,
                  &out->part);
    byte_buffer_append(&out->part, notes.items, notes.count);
}

static bool make_next_note(struct core_stream *core)
{
    AUTO_VEC range_set batch = {0};
    core->part.count = core->part_position = 0;
    return next_scraps(core, &core->next_scraps, &batch) &&
           corefile_scraps_note(&batch, &core->memory, &core->part);
}

/* Returns how many of the next bytes it gave, all from one part of the file. */
static size_t read_part(struct core_stream *core, uint8_t *out, size_t size)
{
    if (core->position < core->notes_end) {
        if (core->part_position == core->part.count && !make_next_note(core))
            return 0;
        size = MIN(size, core->part.count - core->part_position);
        memcpy(out, core->part.items + core->part_position, size);
        core->part_position += size;
        return size;
    }
    if (core->segment == core->segments.count)
        return 0;
    const struct core_segment *segment = &core->segments.items[core->segment];
    const uint64_t at = core->position - segment->file_offset;
    size = core->memory.read(core->memory.source, segment->address + at, out,
                             MIN(size, segment->size - at));
    core->segment += at + size == segment->size;
    return size;
}

bool corefile_read(void *stream, uint8_t *out, size_t size)
{
    struct core_stream *core = stream;
    for (size_t got; size && (got = read_part(core, out, size)); out += got, size -= got)
        core->position += got;
    return !size;
}

void corefile_close(struct core_stream *stream)
{
    VEC_FREE(&stream->ranges);
    VEC_FREE(&stream->part);
    VEC_FREE(&stream->segments);
}
