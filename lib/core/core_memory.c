/* The address space of a core's process: its mappings, and which bytes of them the file has. */
#include "base/ranges.h"
#include "core/core_state.h"
#include "process/module_state.h"

enum { SEGMENT_BATCH = 64 };

/* Appends up to SEGMENT_BATCH program headers, from those at `offset`. */
static void read_headers(struct core *core, bool wide, uint64_t offset, uint64_t count,
                         elf_segment_list *out)
{
    uint8_t bytes[SEGMENT_BATCH * sizeof(Elf64_Phdr)];
    const size_t size = MIN(count, SEGMENT_BATCH) * ELF_SIZE(wide, Phdr);
    elf_parse_segments((struct span){bytes, input_read(core->input, offset, bytes, size)}, wide,
                       out);
}

/* From PN_XNUM on, the count is the sh_info of the first section header. The kernel writes that
 * last, so a cut core lacks it; there the notes show where the program headers end. */
static uint64_t count_segments(struct core *core, const struct elf_header *header)
{
    if (header->segment_count != PN_XNUM)
        return header->segment_count;
    union {
        Elf64_Shdr wide;
        Elf32_Shdr narrow;
    } section;
    const size_t size = ELF_SIZE(header->wide, Shdr);
    if (header->sections_offset &&
        input_read(core->input, header->sections_offset, &section, size) == size)
        return header->wide ? section.wide.sh_info : section.narrow.sh_info;
    const uint64_t table = header->segments_offset;
    AUTO_VEC elf_segment_list first = {0};
    read_headers(core, header->wide, table, 1, &first);
    const uint64_t notes = first.count ? first.items->offset : 0;
    return notes > table ? (notes - table) / ELF_SIZE(header->wide, Phdr) : PN_XNUM;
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

static void add_header(struct core *core, const struct elf_segment *segment)
{
    if ((segment->type != PT_LOAD && segment->type != PT_NOTE) || segment->offset > INT64_MAX ||
        segment->file_size > INT64_MAX)
        return;
    if (segment->file_size)
        core->expected_size = MAX(core->expected_size, segment->offset + segment->file_size);
    if (segment->type == PT_LOAD)
        add_load(core, segment);
    else
        VEC_PUSH(&core->note_segments, *segment);
}

bool core_read_segments(struct core *core, const struct elf_header *header, struct error *error)
{
    const uint64_t count = count_segments(core, header), size = ELF_SIZE(header->wide, Phdr);
    if (count > MAX_CORE_SEGMENTS)
        return error_set(error,
                         "claims %" PRIu64 " segments, and the limit is %d; the core is damaged",
                         count, MAX_CORE_SEGMENTS);
    const uint64_t table = MIN(header->segments_offset, INT64_MAX);
    core->expected_size = table + count * size;
    AUTO_VEC elf_segment_list batch = {0};
    for (uint64_t i = 0; i < count; i += SEGMENT_BATCH, batch.count = 0) {
        read_headers(core, header->wide, table + i * size, count - i, &batch);
        VEC_EACH (segment, &batch)
            add_header(core, segment);
    }
    return true;
}

static void sort_mappings(mapping_list *mappings)
{
    VEC_SORT_BY(mappings, start);
    size_t kept = 0;
    VEC_EACH (mapping, mappings)
        if (mapping->start < mapping->end &&
            (!kept || mapping->start >= mappings->items[kept - 1].end))
            mappings->items[kept++] = *mapping;
    mappings->count = kept;
}

static const mapping_list *known_regions(const struct core *core)
{
    return core->recorded.count ? &core->recorded : &core->loads;
}

static void add_file(struct core *core, const struct mapping *file)
{
    const struct mapping *region = mappings_find(known_regions(core), file->start);
    /* With no permissions known it may be code, until the modules say otherwise. */
    struct mapping mapping =
        region ? *region : (struct mapping){.readable = true, .executable = true};
    mapping.start = file->start;
    mapping.end = file->end;
    mapping.offset = file->offset;
    mapping.path = file->path;
    VEC_PUSH(&core->target->mappings, mapping);
}

static void add_anonymous(struct target *target, struct mapping region, uint64_t end)
{
    if (target->mappings.count)
        region.start = MAX(region.start, VEC_LAST(&target->mappings)->end);
    region.end = MIN(region.end, end);
    if (region.start < region.end)
        VEC_PUSH(&target->mappings, region);
}

/* The files of NT_FILE, and around them the rest of the known regions. */
static void build_mappings(struct core *core)
{
    sort_mappings(core->recorded.count ? &core->recorded : &core->loads);
    sort_mappings(&core->files);
    size_t next = 0;
    VEC_EACH (region, known_regions(core)) {
        for (; next < core->files.count && core->files.items[next].start < region->end; next++) {
            add_anonymous(core->target, *region, core->files.items[next].start);
            add_file(core, &core->files.items[next]);
        }
        add_anonymous(core->target, *region, region->end);
    }
    for (; next < core->files.count; next++)
        add_file(core, &core->files.items[next]);
}

static bool holds_code(const struct module *module, const struct mapping *mapping)
{
    const struct elf_file *headers = &module->state->mapped;
    VEC_EACH (segment, &headers->segments) {
        const uint64_t start = module->bias + segment->address;
        if (segment->type == PT_LOAD && segment->flags & PF_X && start < mapping->end &&
            start + segment->memory_size > mapping->start)
            return true;
    }
    return !headers->segments.count;
}

void core_infer_permissions(struct core *core)
{
    VEC_EACH (mapping, &core->target->mappings) {
        if (!mapping->path || mappings_find(known_regions(core), mapping->start))
            continue;
        const struct module *module = target_module_at(core->target, mapping->start);
        mapping->executable = module && holds_code(module, mapping);
    }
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
    AUTO_VEC range_set stacks = {0};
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
}

/* Takes out overlaps, and what `find_unusable` finds. A scrap is always sound: it holds only what
 * was read in the instant. */
void core_settle_memory(struct core *core)
{
    build_mappings(core);
    AUTO_VEC range_set missing = {0};
    find_unusable(core->target, &missing);
    dumped_list all = core->segments;
    core->segments = (dumped_list){0};
    VEC_SORT_BY(&all, start);
    uint64_t done = 0;
    size_t next = 0;
    VEC_EACH (segment, &all) {
        done = MAX(done, segment->start);
        for (; next < missing.count && missing.items[next].start < segment->end; next++) {
            keep_part(core, segment, done, missing.items[next].start);
            done = MAX(done, missing.items[next].end);
        }
        keep_part(core, segment, done, segment->end);
        done = MAX(done, segment->end);
    }
    VEC_FREE(&all);
}

static const struct dumped_range *segment_at(struct core *core, uint64_t address)
{
    uint32_t *hint = &core->hints[(address >> 12 ^ address >> 22) % SEGMENT_HINTS];
    const struct dumped_range *segments = core->segments.items;
    if (!segments)
        return NULL;
    if (address >= segments[*hint].start && address < segments[*hint].end)
        return &segments[*hint];
    const size_t below = VEC_COUNT_UP_TO(&core->segments, start, address);
    if (!below || address >= segments[below - 1].end)
        return NULL;
    *hint = (uint32_t)(below - 1);
    return &segments[*hint];
}

/* Up to the end of one segment. */
static size_t read_segment(struct core *core, uint64_t address, void *out, size_t size)
{
    const struct dumped_range *segment = segment_at(core, address);
    if (!segment)
        return 0;
    const size_t wanted = MIN(size, segment->end - address);
    const size_t got =
        input_read(core->input, segment->offset + (address - segment->start), out, wanted);
    if (got < wanted)
        diagnostics_warn(
            &core->target->diagnostics,
            "part of the core could not be read: the file is damaged, or TMPDIR is full");
    return got;
}

size_t core_read_dumped(void *source, uint64_t address, void *out, size_t size)
{
    struct core *core = source;
    size_t done = 0;
    for (size_t got = 1; got && done < size; done += got) {
        uint8_t *place = (uint8_t *)out + done;
        got = core->scraps ? scraps_read(core->scraps, address + done, place, size - done) : 0;
        got = got ?: read_segment(core, address + done, place, size - done);
    }
    return done;
}
