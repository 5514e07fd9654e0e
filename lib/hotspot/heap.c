#include "hotspot/objects.h"

struct heap *heap_open(struct vm *vm)
{
    struct heap *heap = xcalloc(1, sizeof *heap);
    heap->vm = vm;
    java_heap_init(&heap->java, vm);
    heap->phase = heap->java.gc.in_pause ? heap->java.gc.motion : GC_STILL;
    heap->zgc = heap->java.gc.zgc;
    heap->monitor_table = vm_flag(vm, MONITOR_TABLE, 1);
    vm->report->jvm.gc = heap->java.gc.collector->name;
    vm->report->jvm.collecting = heap->java.gc.in_pause;
    if (heap_is_sliding(&heap->java))
        report_warn(vm->report, "a collection may have been moving objects: thread names, lock "
                                "classes and virtual threads that cannot be proven are left out");
    return heap;
}

void heap_close(struct heap *heap)
{
    java_heap_deinit(&heap->java);
    addrmap_free(&heap->vthreads);
    addrmap_free(&heap->class_of_lock);
    VEC_FREE(&heap->frame_locks);
    VEC_FREE(&heap->initializers);
    free(heap);
}
