#include "hotspot/vm/perf_counters.h"

#include "process/vouch.h"

enum { MAX_COUNTERS = 4096, MAX_TEXT = 256 };

/* A PerfDataEntry (runtime/perfMemory.hpp) is followed by its name, and that by its value. */
perf_counter_list perf_counters_list(struct vm *vm)
{
    perf_counter_list counters = {0};
    const uint64_t prologue = vm_has(vm, PERF_PROLOGUE) ? vm_get(vm, PERF_PROLOGUE, 0) : 0;
    if (!prologue)
        return counters;
    const uint64_t count = MIN(vm_get(vm, PERF_COUNT, prologue), MAX_COUNTERS);
    uint64_t entry = prologue + vm_get(vm, PERF_FIRST, prologue), length;
    for (uint64_t i = 0; i < count; i++, entry += length) {
        const uint64_t name = entry + vm_get(vm, PERF_NAME, entry);
        length = vm_get(vm, PERF_LENGTH, entry);
        struct perf_counter counter = {
            .entry = entry, .value = {entry + vm_get(vm, PERF_DATA, entry), entry + length}};
        const size_t got = vm->memory->read(vm->memory->source, name, counter.name,
                                            MIN(counter.value.start - name, MAX_COUNTER_NAME));
        if (memchr(counter.name, '\0', got)) {
            vouch_for_bytes(vm->target, name, got);
            VEC_PUSH(&counters, counter);
        }
        if (!length)
            break;
    }
    return counters;
}

static const struct perf_counter *find(const perf_counter_list *counters, const char *name)
{
    VEC_EACH (counter, counters)
        if (strcmp(counter->name, name) == 0)
            return counter;
    return NULL;
}

bool perf_counter_number(struct vm *vm, const perf_counter_list *counters, const char *name,
                         uint64_t *out)
{
    const struct perf_counter *counter = find(counters, name);
    *out = 0;
    if (!counter || !memory_uint(vm->memory, counter->value.start, sizeof *out, out))
        return false;
    vouch_for_bytes(vm->target, counter->value.start, sizeof *out);
    return true;
}

bool perf_counter_time(struct vm *vm, const perf_counter_list *counters, const char *name,
                       uint64_t *out)
{
    uint64_t frequency;
    *out = 0;
    if (!perf_counter_number(vm, counters, "sun.os.hrt.frequency", &frequency) || !frequency ||
        frequency > NS_PER_SECOND || !perf_counter_number(vm, counters, name, out))
        return false;
    *out *= NS_PER_SECOND / frequency;
    return true;
}

const char *perf_counter_text(struct vm *vm, const perf_counter_list *counters, const char *name)
{
    const struct perf_counter *counter = find(counters, name);
    char text[MAX_TEXT];
    return counter && memory_string(vm->memory, counter->value.start, text,
                                    MIN(counter->value.end - counter->value.start, sizeof text))
               ? arena_strdup(vm->names, text)
               : NULL;
}
