#include "hotspot/objects/collector.h"

enum { MAX_COUNTERS = 4096, MAX_COUNTER_NAME = 64 };

/* The first is the default: where JDK 8 chooses Serial by itself, it sets no flag. */
static const struct collector COLLECTORS[] = {
    {"Serial", VM_ITEM_COUNT, GC_STILL, GC_COPYING, GC_SLIDING, false, false},
    {"Parallel", USE_PARALLEL, GC_STILL, GC_COPYING, GC_SLIDING, false, false},
    {"CMS", USE_CMS, GC_STILL, GC_COPYING, GC_SLIDING, false, false},
    {"G1", USE_G1, GC_STILL, GC_COPYING, GC_SLIDING, .borrows_new_length = true},
    {"Shenandoah", USE_SHENANDOAH, GC_EVACUATING, GC_EVACUATING, GC_SLIDING, false, false},
    {"ZGC", USE_ZGC, GC_STILL, GC_STILL, GC_STILL, .colours_pointers = true},
    {"Epsilon", USE_EPSILON, GC_STILL, GC_STILL, GC_STILL, false, false},
};
static const struct collector NO_COLLECTOR;

static const struct collector *chosen_collector(const struct vm *vm)
{
    for (size_t i = 1; i < ARRAY_SIZE(COLLECTORS); i++)
        if (vm_flag(vm, COLLECTORS[i].flag, 1))
            return &COLLECTORS[i];
    return &COLLECTORS[0];
}

/* One PerfDataEntry, as jstat shows it. Others hold the command line, so no name is read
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

static struct range read_reserved(struct vm *vm)
{
    if (!vm_has(vm, HEAP_RESERVED))
        return (struct range){0};
    const uint64_t region = vm_at(vm, HEAP_RESERVED, vm_get(vm, COLLECTED_HEAP, 0));
    const uint64_t start = vm_get(vm, REGION_START, region);
    return (struct range){start, start + vm_get(vm, REGION_WORDS, region) * vm->word};
}

struct range gc_reserved_range(const struct target *target, const struct vm_tables *tables)
{
    if (!tables)
        return (struct range){0};
    struct vm vm;
    vm_init(&vm, target, tables, NULL);
    return read_reserved(&vm);
}

void gc_read(struct vm *vm, struct gc *out)
{
    const uint64_t collected_heap = vm_get(vm, COLLECTED_HEAP, 0);
    const struct collector *collector = collected_heap ? chosen_collector(vm) : &NO_COLLECTOR;
    *out = (struct gc){.collector = collector,
                       .in_pause = collected_heap && vm_get(vm, GC_ACTIVE, collected_heap),
                       .motion = collector->outside_pause};
    if (out->in_pause)
        out->motion =
            collector->in_full_pause != collector->in_young_pause && full_collection_may_run(vm)
                ? collector->in_full_pause
                : collector->in_young_pause;
    if (collector->colours_pointers)
        zgc_init(&out->zgc, vm, collected_heap);
    else
        out->reserved = read_reserved(vm);
}
