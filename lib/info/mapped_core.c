#include "info/mapped_core.h"

#include "hotspot/objects/collector.h"

void mapped_core_open(struct mapped_core *core, const struct target *target,
                      const struct vm_tables *tables)
{
    struct range heap = gc_reserved_range(target, tables);
    VEC_EACH (mapping, &target->mappings)
        if (is_java_heap_file(mapping->path))
            heap = (struct range){heap.start ?: mapping->start, mapping->end};
    struct error error;
    *core = (struct mapped_core){.rest = &target->memory};
    direct_memory_open(target, (struct range){0, heap.start}, &core->below, &error);
    direct_memory_open(target, (struct range){heap.end, UINT64_MAX}, &core->above, &error);
}

void mapped_core_close(struct mapped_core *core)
{
    direct_memory_close(&core->below);
    direct_memory_close(&core->above);
}

static const struct direct_memory *part_of(const struct mapped_core *core, uint64_t address)
{
    return range_contains(core->above.span, address) ? &core->above : &core->below;
}

static size_t read_mapped(void *source, uint64_t address, void *out, size_t size)
{
    const struct mapped_core *core = source;
    const uint8_t *bytes = direct_memory_at(part_of(core, address), address, size);
    if (!bytes)
        return core->rest->read(core->rest->source, address, out, size);
    memmove(out, bytes, size);
    return size;
}

struct memory mapped_core_memory(struct mapped_core *core)
{
    return (struct memory){read_mapped, core, core->rest->word_size};
}
