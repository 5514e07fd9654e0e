/* Which collector runs, and how far its work can be trusted at this instant. */
#include "hotspot/objects.h"

enum { MAX_COUNTERS = 4096, MAX_COUNTER_NAME = 64 };

static const struct {
    const char *name;
    enum vm_item flag;
} COLLECTORS[] = {
    /* Where JDK 8 chooses Serial by itself, it sets no flag. */
    [COLLECTOR_SERIAL] = {"Serial", VM_ITEM_COUNT},
    [COLLECTOR_PARALLEL] = {"Parallel", USE_PARALLEL},
    [COLLECTOR_CMS] = {"CMS", USE_CMS},
    [COLLECTOR_G1] = {"G1", USE_G1},
    [COLLECTOR_SHENANDOAH] = {"Shenandoah", USE_SHENANDOAH},
    [COLLECTOR_Z] = {"ZGC", USE_ZGC},
    [COLLECTOR_EPSILON] = {"Epsilon", USE_EPSILON},
};

static enum collector chosen_collector(const struct vm *vm)
{
    for (enum collector each = COLLECTOR_SERIAL + 1; each < ARRAY_SIZE(COLLECTORS); each++)
        if (vm_flag(vm, COLLECTORS[each].flag, 1))
            return each;
    return COLLECTOR_SERIAL;
}

/* One of the counters that jstat shows. Other entries hold the command line, so no name is read
 * past the start of its value. */
static bool read_counter(struct vm *vm, const char *name, uint64_t *out)
{
    const size_t size = strlen(name) + 1;
    const uint64_t prologue = vm_get(vm, PERF_PROLOGUE, 0);
    const uint64_t count = MIN(vm_get(vm, PERF_COUNT, prologue), MAX_COUNTERS);
    uint64_t entry = prologue + vm_get(vm, PERF_FIRST, prologue);
    for (uint64_t i = 0; i < count; i++, entry += vm_get(vm, PERF_LENGTH, entry)) {
        const uint64_t name_at = vm_get(vm, PERF_NAME, entry);
        const uint64_t value_at = vm_get(vm, PERF_DATA, entry);
        char text[MAX_COUNTER_NAME];
        if (value_at - name_at >= size && memory_read(vm->memory, entry + name_at, text, size) &&
            memcmp(text, name, size) == 0)
            return memory_uint(vm->memory, entry + value_at, sizeof *out, out);
    }
    return false;
}

/* Only the counters tell a young pause from a full one. Without them, assume the worse. */
static bool full_collection_may_run(struct vm *vm)
{
    uint64_t entered, left;
    return !read_counter(vm, "sun.gc.collector.1.lastEntryTime", &entered) ||
           !read_counter(vm, "sun.gc.collector.1.lastExitTime", &left) || entered > left;
}

void collector_describe(struct heap *heap)
{
    struct vm *vm = heap->vm;
    const uint64_t collected_heap = vm_get(vm, COLLECTED_HEAP, 0);
    if (!collected_heap)
        return;
    heap->collector = chosen_collector(vm);
    vm->report->jvm.gc = COLLECTORS[heap->collector].name;
    vm->report->jvm.collecting = vm_get(vm, GC_ACTIVE, collected_heap) != 0;

    if (heap->collector == COLLECTOR_Z)
        zgc_init(&heap->zgc, vm, collected_heap);
    else if (vm->report->jvm.collecting)
        heap->phase = full_collection_may_run(vm) ? GC_SLIDING : GC_COPYING;
    if (heap->phase == GC_SLIDING)
        report_warn(vm->report, "a collection may have been moving objects: thread names, lock "
                                "classes and virtual threads that cannot be proven are left out");
}
