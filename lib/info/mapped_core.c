#include "info/mapped_core.h"

#include "hotspot/objects/collector.h"

#include <sys/mman.h>

void mapped_core_open(struct mapped_core *core, const struct target *target,
                      const struct vm_tables *tables)
{
    const struct range heap = gc_reserved_range(target, tables);
    AUTO_VEC range_set skipped = {0}, wanted = {0};
    ranges_add(&skipped, heap.start, heap.end);
    VEC_EACH (mapping, &target->mappings)
        if (is_java_heap_file(mapping->path))
            ranges_add(&skipped, mapping->start, mapping->end);
    VEC_EACH (thread, &target->threads) {
        const uint64_t sp = thread->registers.values[target->arch->sp];
        const struct mapping *stack = mappings_find(&target->mappings, sp);
        if (stack && stack->end - stack->start <= USUAL_STACK_SIZE)
            ranges_add(&skipped, stack->start, stack->end);
    }
    ranges_normalize(&skipped);
    ranges_without(&skipped, (struct range){0, UINT64_MAX}, &wanted);
    struct error unused;
    *core = (struct mapped_core){.rest = &target->memory, .rest_lock = PTHREAD_MUTEX_INITIALIZER};
    direct_memory_open_set(target, &wanted, &core->mapped, &unused);
}

void mapped_core_close(struct mapped_core *core)
{
    direct_memory_close(&core->mapped);
}

void mapped_core_release(const struct mapped_core *core, struct range range)
{
    const struct direct_extent *extent = direct_memory_find(&core->mapped, range.start);
    if (!extent || range.end < range.start + MIB || extent->end - range.start < MIB)
        return;
    const uint8_t *start = extent->bytes + (range.start - extent->start);
    const size_t skew = (uintptr_t)start % (size_t)getpagesize();
    madvise((void *)(start - skew), MIN(range.end, extent->end) - range.start, MADV_DONTNEED);
}

static size_t read_mapped(void *source, uint64_t address, void *out, size_t size)
{
    struct mapped_core *core = source;
    const uint8_t *bytes = direct_memory_at(&core->mapped, address, size);
    if (bytes) {
        memmove(out, bytes, size);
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
