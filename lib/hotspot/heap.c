#include "hotspot/objects.h"

static struct range read_reserved(struct vm *vm)
{
    if (!vm_has(vm, HEAP_RESERVED))
        return (struct range){0};
    const uint64_t region = vm_at(vm, HEAP_RESERVED, vm_get(vm, COLLECTED_HEAP, 0));
    const uint64_t start = vm_get(vm, REGION_START, region);
    return (struct range){start, start + vm_get(vm, REGION_WORDS, region) * vm->word};
}

struct range heap_find_range(const struct target *target, const struct vm_tables *tables)
{
    if (!tables)
        return (struct range){0};
    struct vm vm;
    vm_init(&vm, target, tables, NULL);
    return read_reserved(&vm);
}

struct heap *heap_open(struct vm *vm)
{
    struct heap *heap = xcalloc(1, sizeof *heap);
    heap->vm = vm;
    collector_describe(heap);
    if (heap->collector != COLLECTOR_Z)
        heap->reserved = read_reserved(vm);
    oop_layout_read(heap);
    return heap;
}

bool heap_contains(const struct heap *heap, uint64_t address)
{
    return range_contains(heap->reserved, address);
}

void heap_close(struct heap *heap)
{
    addrmap_free(&heap->klass_records);
    addrmap_free(&heap->modules);
    addrmap_free(&heap->vthreads);
    addrmap_free(&heap->class_of_lock);
    VEC_FREE(&heap->frame_locks);
    VEC_FREE(&heap->initializers);
    free(heap);
}
