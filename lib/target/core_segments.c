/* A core's program headers, and reading the memory that they describe. */
#include "base/rangeops.h"
#include "target/core.h"

enum { NEIGHBOURS = 256 };

static struct elf_segment read_segment(struct core *core, bool wide, uint64_t offset)
{
    uint8_t bytes[sizeof(Elf64_Phdr)];
    const size_t size = ELF_SIZE(wide, Phdr);
    const bool whole = input_read(core->input, offset, bytes, size) == size;
    return elf_parse_segment((struct span){bytes, whole ? size : 0}, wide);
}

static uint64_t count_segments(struct core *core, const struct elf_header *header)
{
    const bool wide = header->wide;
    if (header->segment_count != PN_XNUM)
        return header->segment_count;
    uint8_t bytes[sizeof(Elf64_Shdr)];
    const size_t size = ELF_SIZE(wide, Shdr);
    if (header->sections_offset &&
        input_read(core->input, header->sections_offset, bytes, size) == size)
        return ELF_GET(((struct span){bytes, size}), wide, Shdr, sh_info);
    /* The kernel writes the count last. In a cut core, the notes show where the headers end. */
    const uint64_t notes = read_segment(core, wide, header->segments_offset).offset;
    return notes > header->segments_offset
               ? (notes - header->segments_offset) / ELF_SIZE(wide, Phdr)
               : PN_XNUM;
}

static void add_load(struct core *core, const struct elf_segment *load)
{
    const uint64_t size = input_size(core->input);
    if (!load->memory_size || load->memory_size > UINT64_MAX - load->address)
        return;
    VEC_PUSH(&core->loads, (struct mapping){.start = load->address,
                                            .end = load->address + load->memory_size,
                                            .readable = load->flags & PF_R,
                                            .writable = load->flags & PF_W,
                                            .executable = load->flags & PF_X});
    const uint64_t present =
        MIN(load->memory_size, MIN(load->file_size, size - MIN(load->offset, size)));
    if (present)
        VEC_PUSH(&core->segments,
                 (struct dumped_range){load->address, load->address + present, load->offset});
}

bool core_read_segments(struct core *core, const struct elf_header *header, struct error *error)
{
    const uint64_t count = count_segments(core, header), size = ELF_SIZE(header->wide, Phdr);
    if (count > MAX_CORE_SEGMENTS)
        return error_set(error,
                         "claims %" PRIu64 " segments, and the limit is %d; the core is damaged",
                         count, MAX_CORE_SEGMENTS);
    core->expected_size = MIN(header->segments_offset, INT64_MAX) + count * size;
    for (uint64_t at = header->segments_offset,
                  end = MIN(core->expected_size, input_size(core->input));
         at < end; at += size) {
        const struct elf_segment segment = read_segment(core, header->wide, at);
        if ((segment.type != PT_LOAD && segment.type != PT_NOTE) || segment.offset > INT64_MAX ||
            segment.file_size > INT64_MAX)
            continue;
        if (segment.file_size)
            core->expected_size = MAX(core->expected_size, segment.offset + segment.file_size);
        if (segment.type == PT_LOAD)
            add_load(core, &segment);
        else
            VEC_PUSH(&core->note_segments, segment);
    }
    return true;
}

static int compare_segments(const void *left, const void *right)
{
    return compare_u64(((const struct dumped_range *)left)->start,
                       ((const struct dumped_range *)right)->start);
}

static void keep_part(struct core *core, const struct dumped_range *segment, uint64_t start,
                      uint64_t end)
{
    if (start < end)
        VEC_PUSH(&core->segments,
                 (struct dumped_range){start, end, segment->offset + (start - segment->start)});
}

/* A stack that is older than its thread's registers would give wrong frames. */
static void find_unusable(const struct target *target, range_set *out)
{
    range_set stacks = {0};
    VEC_EACH (thread, &target->threads) {
        const struct mapping *stack =
            mappings_find(&target->mappings, thread->registers.values[target->arch->sp]);
        if (stack && target->capture.stale.count)
            ranges_add(&stacks, stack->start, stack->end);
    }
    ranges_normalize(&stacks);
    VEC_EACH (stack, &stacks)
        ranges_within(&target->capture.stale, *stack, out);
    ranges_unite(&target->capture.missing, out);
    VEC_FREE(&stacks);
}

/* The next of two sorted lists, each of which is used up from the front. */
static const struct dumped_range *take_lowest(dumped_list *first, dumped_list *second)
{
    dumped_list *from =
        !second->count || (first->count && first->items->start <= second->items->start) ? first
                                                                                        : second;
    if (!from->count)
        return NULL;
    from->count--;
    return from->items++;
}

void core_settle_segments(struct core *core)
{
    range_set missing = {0};
    find_unusable(core->target, &missing);
    dumped_list all = core->segments;
    core->segments = (dumped_list){0};
    VEC_SORT(&all, compare_segments);
    uint64_t done = 0;
    size_t next = 0;
    dumped_list loads = all, scraps = core->scraps;
    for (const struct dumped_range *segment; (segment = take_lowest(&loads, &scraps));) {
        done = MAX(done, segment->start);
        for (; next < missing.count && missing.items[next].start < segment->end; next++) {
            keep_part(core, segment, done, missing.items[next].start);
            done = MAX(done, missing.items[next].end);
        }
        keep_part(core, segment, done, segment->end);
        done = MAX(done, segment->end);
    }
    VEC_FREE(&all);
    VEC_FREE(&missing);
}

static const struct dumped_range *segment_at(struct core *core, uint64_t address)
{
    uint32_t *hint = &core->hints[(address >> 12 ^ address >> 22) % SEGMENT_HINTS];
    const struct dumped_range *segments = core->segments.items;
    if (!segments)
        return NULL;
    if (address >= segments[*hint].start && address < segments[*hint].end)
        return &segments[*hint];
    /* A small core can have millions of segments, and then many in one page. */
    size_t first = *hint - MIN(*hint, NEIGHBOURS),
           end = MIN(*hint + NEIGHBOURS, core->segments.count);
    if (address < segments[first].start || address >= segments[end - 1].end) {
        first = 0;
        end = core->segments.count;
    }
    const size_t below = sorted_count_up_to(segments + first, end - first, sizeof *segments,
                                            offsetof(struct dumped_range, start), address);
    if (!below || address >= segments[first + below - 1].end)
        return NULL;
    *hint = (uint32_t)(first + below - 1);
    return &segments[*hint];
}

size_t core_read_dumped(void *source, uint64_t address, void *out, size_t size)
{
    struct core *core = source;
    size_t done = 0;
    for (const struct dumped_range *segment;
         done < size && (segment = segment_at(core, address + done));) {
        const uint64_t at = address + done;
        const size_t wanted = MIN(size - done, segment->end - at);
        const size_t got = input_read(core->input, segment->offset + (at - segment->start),
                                      (uint8_t *)out + done, wanted);
        done += got;
        if (got < wanted) {
            report_warn(
                &core->target->findings,
                "part of the core could not be read: the file is damaged, or TMPDIR is full");
            break;
        }
    }
    return done;
}
