#include "hotspot/objects/collector.h"

#include "hotspot/vm/perf_counters.h"

/* The first is the default: where JDK 8 chooses Serial by itself, it sets no flag. */
static const struct collector COLLECTORS[] = {
    {"Serial", VM_ITEM_COUNT, GC_STILL, GC_COPYING, GC_SLIDING, .measure = measure_serial,
     .counts_full_collections = true},
    {"Parallel", USE_PARALLEL, GC_STILL, GC_COPYING, GC_SLIDING, .measure = measure_parallel,
     .counts_full_collections = true},
    {"CMS", USE_CMS, GC_STILL, GC_COPYING, GC_SLIDING, .measure = measure_cms},
    {"G1", USE_G1, GC_STILL, GC_COPYING, GC_SLIDING, .borrows_new_length = true,
     .measure = measure_g1, .counts_full_collections = true},
    {"Shenandoah", USE_SHENANDOAH, GC_EVACUATING, GC_EVACUATING, GC_SLIDING,
     .measure = measure_shenandoah},
    {"ZGC", USE_ZGC, GC_STILL, GC_STILL, GC_STILL, .colours_pointers = true,
     .measure = measure_zgc},
    {"Epsilon", USE_EPSILON, GC_STILL, GC_STILL, GC_STILL, .measure = measure_epsilon},
};
static const struct collector NO_COLLECTOR;

static const struct collector *chosen_collector(const struct vm *vm)
{
    for (size_t i = 1; i < ARRAY_SIZE(COLLECTORS); i++)
        if (vm_flag(vm, COLLECTORS[i].flag, 1))
            return &COLLECTORS[i];
    return &COLLECTORS[0];
}

/* Only the counters tell a young pause from a full one. Without them, assume the worse. */
static bool full_collection_may_run(struct vm *vm)
{
    uint64_t entered, left;
    perf_counter_list counters = perf_counters_list(vm);
    const bool known =
        perf_counter_number(vm, &counters, "sun.gc.collector.1.lastEntryTime", &entered) &&
        perf_counter_number(vm, &counters, "sun.gc.collector.1.lastExitTime", &left);
    VEC_FREE(&counters);
    return !known || entered > left;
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
