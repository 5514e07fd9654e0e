#include "hotspot/thread_reader.h"

struct thread_reader *thread_reader_open(struct java_heap *heap)
{
    struct vm *vm = heap->vm;
    struct thread_reader *reader = xmalloc(sizeof *reader);
    *reader = (struct thread_reader){
        .vm = vm, .heap = heap, .monitor_table = vm_flag(vm, MONITOR_TABLE, 1)};
    vm->report->jvm.gc = heap->gc.collector->name;
    vm->report->jvm.collecting = heap->gc.in_pause;
    if (heap_is_sliding(heap))
        report_warn(vm->report, "a collection may have been moving objects: thread names, lock "
                                "classes and virtual threads that cannot be proven are left out");
    return reader;
}

void thread_reader_close(struct thread_reader *reader)
{
    addrmap_free(&reader->vthreads);
    addrmap_free(&reader->class_of_lock);
    VEC_FREE(&reader->frame_locks);
    VEC_FREE(&reader->initializers);
    free(reader);
}
