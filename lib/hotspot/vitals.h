/* Questions about a JVM as a whole: its clock, its heap and its collections. Whatever the JVM or
 * the capture lacks is unknown, with no warning. */
#pragma once

#include "base/jvm_vitals.h"
#include "hotspot/jvm.h"
#include "hotspot/vm/perf_counters.h"

/* Read at the first call, and kept by the handle. */
const perf_counter_list *jvm_counters(struct jvm *jvm);

struct jvm_vitals jvm_read_vitals(struct jvm *jvm);
