/* The address space of a core's process, put together from its segments and its list of files. */
#include "target/core.h"
#include "target/module_state.h"

static int compare_mappings(const void *left, const void *right)
{
    return compare_u64(((const struct mapping *)left)->start,
                       ((const struct mapping *)right)->start);
}

static void sort_mappings(mapping_list *mappings)
{
    VEC_SORT(mappings, compare_mappings);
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

void core_build_mappings(struct core *core)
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
