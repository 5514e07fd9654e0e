#include "hotspot/vitals.h"

#include <stdio.h>

#include "hotspot/objects/heap_use.h"

enum { NS_PER_MS = 1000000, MS_PER_SECOND = 1000, COLLECTOR_COUNTERS = 3 };

const perf_counter_list *jvm_counters(struct jvm *jvm)
{
    if (!jvm->counters_listed)
        jvm->counters = perf_counters_list(&jvm->vm);
    jvm->counters_listed = true;
    return &jvm->counters;
}

/* Until JDK 24 a thread of the JVM copies its clock into a counter every 50 ms. The time of the
 * capture is on another clock, which may have been set since the start, so it comes second. */
static bool read_uptime(struct jvm *jvm, uint64_t *ms)
{
    struct vm *vm = &jvm->vm;
    const uint64_t now = (uint64_t)vm->target->process.captured_at * MS_PER_SECOND;
    uint64_t time;
    if (perf_counter_time(vm, jvm_counters(jvm), "sun.os.hrt.ticks", &time)) {
        *ms = time / NS_PER_MS;
        return true;
    }
    if (!now || !perf_counter_number(vm, jvm_counters(jvm), "sun.rt.createVmBeginTime", &time) ||
        !time || time > now + MS_PER_SECOND)
        return false;
    *ms = now - MIN(now, time);
    return true;
}

static bool read_pauses(struct jvm *jvm, uint64_t *ms)
{
    bool known = false;
    uint64_t total = 0, time;
    for (unsigned i = 0; i < COLLECTOR_COUNTERS; i++) {
        char name[MAX_COUNTER_NAME];
        snprintf(name, sizeof name, "sun.gc.collector.%u.time", i);
        known |= perf_counter_time(&jvm->vm, jvm_counters(jvm), name, &time);
        total += time;
    }
    *ms = total / NS_PER_MS;
    return known;
}

struct jvm_vitals jvm_read_vitals(struct jvm *jvm)
{
    struct vm *vm = &jvm->vm;
    const struct collector *collector = jvm->heap->gc.collector;
    struct jvm_vitals vitals = {.heap = heap_use_read(vm, collector->measure)};
    vitals.knows_uptime = read_uptime(jvm, &vitals.uptime_ms);
    vitals.knows_collections =
        vm_has(vm, TOTAL_COLLECTIONS) &&
        vm_read(vm, TOTAL_COLLECTIONS, vm_get(vm, COLLECTED_HEAP, 0), &vitals.collections);
    vitals.knows_full_collections =
        collector->counts_full_collections &&
        perf_counter_number(vm, jvm_counters(jvm), "sun.gc.collector.1.invocations",
                            &vitals.full_collections);
    vitals.knows_pauses = read_pauses(jvm, &vitals.pause_ms);
    vitals.knows_errors = vm_read(vm, OTHER_MEMORY_ERRORS, 0, &vitals.other_memory_errors);
    vitals.metaspace_errors = vm_get(vm, METASPACE_ERRORS, 0) + vm_get(vm, CLASS_SPACE_ERRORS, 0);
    return vitals;
}
