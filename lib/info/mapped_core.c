#include "info/mapped_core.h"

#include "hotspot/objects/collector.h"

#include <sys/mman.h>

void mapped_core_open(struct mapped_core *core, const struct target *target,
                      const struct vm_tables *tables)
{
    struct range heap = gc_reserved_range(target, tables);
    VEC_EACH (mapping, &target->mappings)
        if (is_java_heap_file(mapping->path))
            heap = (struct range){heap.start ?: mapping->start, mapping->end};
    struct error error;
    *core = (struct mapped_core){.rest = &target->memory, .rest_lock = PTHREAD_MUTEX_INITIALIZER};
    direct_memory_open(target, (struct range){0, heap.start}, &core->below, &error);
    direct_memory_open(target, (struct range){heap.end, UINT64_MAX}, &core->above, &error);
}

void mapped_core_close(struct mapped_core *core)
{
    direct_memory_close(&core->below);
    direct_memory_close(&core->above);
}

void mapped_core_release(const struct mapped_core *core, struct range range)
{
    const struct direct_extent *extent = mapped_core_find(core, range.start);
    if (!extent || range.end < range.start + MIB || extent->end - range.start < MIB)
        return;
    const uint8_t *start = extent->bytes + (range.start - extent->start);
    const size_t skew = (uintptr_t)start % (size_t)getpagesize();
    madvise((void *)(start - skew), MIN(range.end, extent->end) - range.start, MADV_DONTNEED);
}

static size_t read_mapped(void *source, uint64_t address, void *out, size_t size)
{
    struct mapped_core *core = source;
    const struct direct_extent *extent = mapped_core_find(core, address);
    if (extent && size <= extent->end - address) {
        memmove(out, extent->bytes + (address - extent->start), size);
        return size;
    }
    pthread_mutex_lock(&core->rest_lock);
    size = core->rest->read(core->rest->source, address, out, size);
    pthread_mutex_unlock(&core->rest_lock);
    return size;
}

struct memory mapped_core_memory(struct mapped_core *core)
{
    return (struct memory){read_mapped, core, core->rest->word_size};
}
