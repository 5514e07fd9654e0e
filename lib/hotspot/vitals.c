#include "hotspot/vitals.h"

#include <stdio.h>

#include "hotspot/objects/heap_use.h"

enum { MS_PER_SECOND = 1000, COLLECTOR_COUNTERS = 3 };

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
    const struct process_identity *process = &vm->target->process;
    const uint64_t now = (uint64_t)process->captured_at * MS_PER_SECOND + process->captured_ms;
    uint64_t time;
    if (perf_counter_time(vm, jvm_counters(jvm), "sun.os.hrt.ticks", &time) && time) {
        *ms = time / NS_PER_MS;
        return true;
    }
    if (!now || !perf_counter_number(vm, jvm_counters(jvm), "sun.rt.createVmBeginTime", &time) ||
        !time || time >= now)
        return false;
    *ms = now - time;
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

static bool metaspace_is_at_limit(struct jvm *jvm)
{
    struct vm *vm = &jvm->vm;
    uint64_t flag, committed;
    if (!vm_tables_flag(vm->tables, "MaxMetaspaceSize", &flag) ||
        !perf_counter_number(vm, jvm_counters(jvm), "sun.gc.metaspace.capacity", &committed))
        return false;
    const uint64_t limit = memory_word_or_zero(vm->memory, flag);
    return limit && committed >= limit - limit / 10;
}

/* A collector's lastExitTime is before its lastEntryTime while it runs. Its invocations are counted
 * at the start, and its time at the end. */
static struct full_collection read_last_full(struct jvm *jvm, const struct jvm_vitals *vitals)
{
    struct vm *vm = &jvm->vm;
    const perf_counter_list *counters = jvm_counters(jvm);
    uint64_t entry, exit, total, young_entry;
    if (!vitals->full_collections ||
        !perf_counter_time(vm, counters, "sun.gc.collector.1.lastEntryTime", &entry) ||
        !perf_counter_time(vm, counters, "sun.gc.collector.1.lastExitTime", &exit) || !exit ||
        !perf_counter_time(vm, counters, "sun.gc.collector.1.time", &total) ||
        !perf_counter_time(vm, counters, "sun.gc.collector.0.lastEntryTime", &young_entry))
        return (struct full_collection){0};
    const char *cause = perf_counter_text(vm, counters, "sun.gc.cause");
    if (cause && strcmp(cause, "No GC") == 0)
        cause = perf_counter_text(vm, counters, "sun.gc.lastCause");
    struct full_collection full = {.known = true,
                                   .in_progress = exit < entry,
                                   .is_latest = young_entry <= entry,
                                   .by_request = cause && strcmp(cause, "System.gc()") == 0};
    full.for_metaspace = cause &&
                         (starts_with(cause, "Metadata GC") || starts_with(cause, "Last ditch")) &&
                         metaspace_is_at_limit(jvm);
    if (full.in_progress) {
        full.duration_ns = total / MAX(vitals->full_collections - 1, 1);
        full.respite_ns = entry - exit;
    } else {
        full.duration_ns = exit - entry;
        full.respite_ns =
            vitals->knows_uptime ? MAX(vitals->uptime_ms * NS_PER_MS, exit) - exit : UINT64_MAX;
    }
    return full;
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
    /* Some builds of Shenandoah do not count their collections. */
    vitals.knows_collections &= vitals.collections || !vitals.pause_ms;
    vitals.last_full = read_last_full(jvm, &vitals);
    if (vitals.last_full.known)
        perf_counter_number(vm, jvm_counters(jvm), "sun.gc.generation.0.space.0.capacity",
                            &vitals.eden_capacity);
    vitals.knows_errors = vm_read(vm, OTHER_MEMORY_ERRORS, 0, &vitals.other_memory_errors);
    vitals.metaspace_errors = vm_get(vm, METASPACE_ERRORS, 0) + vm_get(vm, CLASS_SPACE_ERRORS, 0);
    return vitals;
}
