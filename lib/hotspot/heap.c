#include "hotspot/objects.h"

struct heap *heap_open(struct vm *vm)
{
    struct heap *heap = xcalloc(1, sizeof *heap);
    heap->vm = vm;
    collector_describe(heap);
    oop_layout_read(heap);
    return heap;
}

bool heap_contains(const struct heap *heap, uint64_t address)
{
    return range_contains(heap->reserved, address);
}

void heap_close(struct heap *heap)
{
    if (!heap)
        return;
    addrmap_free(&heap->klass_records);
    addrmap_free(&heap->modules);
    addrmap_free(&heap->vthreads);
    VEC_FREE(&heap->frame_locks);
    free(heap);
}
