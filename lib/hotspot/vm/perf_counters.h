/* The JVM's performance counters, which jstat and `jcmd PerfCounter.print` show. */
#pragma once

#include "hotspot/vm/vm.h"

enum { MAX_COUNTER_NAME = 64 };

struct perf_counter {
    char name[MAX_COUNTER_NAME];
    uint64_t entry; /* Its PerfDataEntry. */
    struct range value;
};

typedef VEC(struct perf_counter) perf_counter_list;

/* Lists the counters and reads none of their values, since some hold the command line. The list is
 * empty under -XX:-UsePerfData, or if the capture lacks it. The caller frees it. */
perf_counter_list perf_counters_list(struct vm *vm);

/* A counter that is a number. False, with `*out` 0, if there is none or it is unreadable. */
bool perf_counter_number(struct vm *vm, const perf_counter_list *counters, const char *name,
                         uint64_t *out);
/* Likewise one that counts the ticks of os::elapsed_counter, as nanoseconds. */
bool perf_counter_time(struct vm *vm, const perf_counter_list *counters, const char *name,
                       uint64_t *out);
/* One that is a text of less than 256 bytes, in `vm->names`; or NULL. */
const char *perf_counter_text(struct vm *vm, const perf_counter_list *counters, const char *name);
