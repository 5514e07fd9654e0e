#include "info/mapped_core.h"

#include "hotspot/objects/collector.h"

/* A page fault maps 64 KiB, and is worth it for about eight reads. */
#define LONG_STEP (8 * KIB)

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

static size_t read_words(void *source, uint64_t address, void *out, size_t size)
{
    struct mapped_core *core = source;
    const uint64_t line = align_down(address, sizeof core->line.bytes);
    const bool is_far = address - core->last_address + LONG_STEP > 2 * LONG_STEP;
    core->last_address = address;
    if (size > sizeof core->line.bytes - (address - line))
        return read_mapped(core, address, out, size);
    if (is_far)
        core->line.address =
            direct_memory_peek(part_of(core, line), line, core->line.bytes, sizeof core->line.bytes)
                ? line
                : 0;
    if (!line || line != core->line.address)
        return read_mapped(core, address, out, size);
    memmove(out, core->line.bytes + (address - line), size);
    return size;
}

struct memory mapped_core_memory(struct mapped_core *core)
{
    return (struct memory){read_mapped, core, core->rest->word_size};
}

struct memory mapped_core_words(struct mapped_core *core)
{
    return (struct memory){read_words, core, core->rest->word_size};
}
