#include "core/direct_memory.h"

#include "core/core_state.h"

enum { MAX_GRANULES = 1 << 14 };

static void add_extent(struct direct_memory *memory, uint64_t start, uint64_t size, uint64_t offset)
{
    const uint8_t *bytes = span_slice(memory->file, offset, size).data;
    struct direct_extent *last = memory->extents.count ? VEC_LAST(&memory->extents) : NULL;
    if (last && last->end == start && last->bytes + (last->end - last->start) == bytes)
        last->end += size;
    else if (bytes)
        VEC_PUSH(&memory->extents, (struct direct_extent){start, start + size, bytes});
}

/* Leaves out the frames of a compressed core that are damaged. */
static void add_piece(struct direct_memory *memory, struct input *input,
                      const struct dumped_range *piece)
{
    const uint64_t to_offset = piece->offset - piece->start;
    AUTO_VEC range_set sound = {0};
    input_prepare(input, (struct range){piece->offset, piece->end + to_offset}, &sound);
    VEC_EACH (part, &sound)
        add_extent(memory, part->start - to_offset, part->end - part->start, part->start);
}

static void add_wanted(struct direct_memory *memory, const struct core *core,
                       const range_set *wanted)
{
    AUTO_VEC dumped_list pieces = {0};
    AUTO_VEC range_set parts = {0}, offsets = {0};
    VEC_EACH (segment, &core->segments) {
        parts.count = 0;
        ranges_within(wanted, (struct range){segment->start, segment->end}, &parts);
        VEC_EACH (part, &parts) {
            const uint64_t offset = segment->offset + (part->start - segment->start);
            VEC_PUSH(&pieces, (struct dumped_range){part->start, part->end, offset});
            ranges_add(&offsets, offset, offset + (part->end - part->start));
        }
    }
    ranges_normalize(&offsets);
    input_prepare_ahead(core->input, &offsets);
    VEC_EACH (piece, &pieces)
        add_piece(memory, core->input, piece);
}

static void index_extents(struct direct_memory *memory)
{
    const struct direct_extent *extents = memory->extents.items;
    memory->span = (struct range){extents->start, VEC_LAST(&memory->extents)->end};
    const uint64_t last = memory->span.end - 1 - memory->span.start;
    while (last >> memory->granule_shift >= MAX_GRANULES)
        memory->granule_shift++;
    const size_t count = (size_t)(last >> memory->granule_shift) + 1;
    memory->granules = xcalloc(count + 1, sizeof *memory->granules);
    for (uint32_t i = 0, ended = 0; i < count; i++) {
        while (extents[ended].end <= memory->span.start + ((uint64_t)i << memory->granule_shift))
            ended++;
        memory->granules[i] = ended;
    }
    memory->granules[count] = (uint32_t)memory->extents.count - 1;
}

bool direct_memory_is_offered(const struct target *target, struct error *error)
{
    const struct core *core = core_of(target);
    return (core && target->capture.kind != CAPTURE_STACKS &&
            target->capture.kind != CAPTURE_PACK) ||
           error_set(error, "this needs a full core, and %s; take one with `snapcore PID`",
                     core ? "a --stacks core or a pack holds only what stacks need"
                          : "a running process is none");
}

bool direct_memory_open(const struct target *target, struct range wanted, struct direct_memory *out,
                        struct error *error)
{
    return direct_memory_open_set(target, &(range_set){.items = &wanted, .count = 1}, out, error);
}

bool direct_memory_open_set(const struct target *target, const range_set *wanted,
                            struct direct_memory *out, struct error *error)
{
    *out = (struct direct_memory){0};
    if (!direct_memory_is_offered(target, error))
        return false;
    const struct core *core = core_of(target);
    out->file = input_map(core->input);
    if (!out->file.data)
        return error_set(error, "the core cannot be mapped: %m; raise `ulimit -v`");
    add_wanted(out, core, wanted);
    if (out->extents.count)
        index_extents(out);
    return true;
}

void direct_memory_close(struct direct_memory *memory)
{
    file_unmap(memory->file);
    VEC_FREE(&memory->extents);
    free(memory->granules);
    *memory = (struct direct_memory){0};
}

bool direct_memory_read(const struct direct_memory *memory, uint64_t address, void *out,
                        size_t size)
{
    for (size_t done = 0, count; done < size; done += count) {
        const struct direct_extent *extent = direct_memory_find(memory, address + done);
        if (!extent)
            return false;
        count = MIN(size - done, extent->end - (address + done));
        memcpy((uint8_t *)out + done, extent->bytes + (address + done - extent->start), count);
    }
    return true;
}
