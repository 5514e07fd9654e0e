/* How much of the Java heap is in use, by each collector's own account, as `jcmd GC.heap_info`
 * gives it. That includes garbage which has not been collected yet. */
#pragma once

#include "base/heap_space.h"
#include "base/jvm_vitals.h"
#include "hotspot/vm/vm.h"

/* A sum over several reads, which counts only if each of them succeeds. */
struct heap_meter;

/* One for each row of the table in collector.c. */
void measure_serial(struct heap_meter *meter);
void measure_parallel(struct heap_meter *meter);
void measure_cms(struct heap_meter *meter);
void measure_g1(struct heap_meter *meter);
void measure_shenandoah(struct heap_meter *meter);
void measure_zgc(struct heap_meter *meter);
void measure_epsilon(struct heap_meter *meter);

/* Unknown, with no warning, if `measure` is NULL or the JVM or the capture lacks what it reads. */
struct heap_use heap_use_read(struct vm *vm, void (*measure)(struct heap_meter *meter));
/* Likewise the heap's spaces, into an empty list. A collector whose generations the JVM does not
 * export has none. */
void heap_spaces_read(struct vm *vm, void (*measure)(struct heap_meter *meter),
                      heap_space_list *out);
