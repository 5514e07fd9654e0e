#include "hotspot/vitals.h"
#include "info/jvm_facts.h"

enum { MAX_COLLECTORS = 4, MAX_COUNTER_TEXT = 1025 };

static struct info_number number(struct jvm *jvm, const char *name)
{
    struct info_number out;
    out.known = perf_counter_number(&jvm->vm, jvm_counters(jvm), name, &out.value);
    return out;
}

static struct info_number milliseconds(struct jvm *jvm, const char *name)
{
    struct info_number out;
    out.known = perf_counter_time(&jvm->vm, jvm_counters(jvm), name, &out.value);
    out.value /= NS_PER_MS;
    return out;
}

static void list_counters(struct jvm *jvm, struct info_report *report)
{
    struct vm *vm = &jvm->vm;
    VEC_EACH (counter, jvm_counters(jvm)) {
        const char *name = arena_strdup(vm->names, counter->name);
        char text[MAX_COUNTER_TEXT];
        uint64_t length, value;
        if (!vm_read(vm, PERF_VECTOR_LENGTH, counter->entry, &length))
            continue;
        if (!length && memory_uint(vm->memory, counter->value.start, sizeof value, &value))
            VEC_PUSH(&report->counters, (struct info_counter){name, (int64_t)value});
        if (length && report->has_values &&
            memory_string(vm->memory, counter->value.start, text, MIN(length, sizeof text)))
            VEC_PUSH(&report->counter_texts,
                     (struct info_text){name, arena_strdup(vm->names, text)});
    }
    VEC_SORT(&report->counters, compare_by_name);
    VEC_SORT(&report->counter_texts, compare_by_name);
}

void read_counters(struct jvm *jvm, struct info_report *report)
{
    struct vm *vm = &jvm->vm;
    list_counters(jvm, report);
    for (unsigned i = 0; i < MAX_COLLECTORS; i++) {
        const char *prefix = arena_printf(vm->names, "sun.gc.collector.%u.", i);
        const struct info_collector collector = {
            perf_counter_text(vm, jvm_counters(jvm), arena_printf(vm->names, "%sname", prefix)),
            number(jvm, arena_printf(vm->names, "%sinvocations", prefix)).value,
            milliseconds(jvm, arena_printf(vm->names, "%stime", prefix)).value};
        if (collector.name)
            VEC_PUSH(&report->collectors, collector);
    }
    const char *cause = perf_counter_text(vm, jvm_counters(jvm), "sun.gc.lastCause");
    report->last_gc_cause = cause && strcmp(cause, "No GC") != 0 ? cause : NULL;
    report->safepoints = number(jvm, "sun.rt.safepoints");
    report->safepoint_ms = milliseconds(jvm, "sun.rt.safepointTime");
    report->safepoint_sync_ms = milliseconds(jvm, "sun.rt.safepointSyncTime");
    report->unloaded_classes = number(jvm, "java.cls.unloadedClasses");
    report->unloaded_classes.value += number(jvm, "java.cls.sharedUnloadedClasses").value;
}
