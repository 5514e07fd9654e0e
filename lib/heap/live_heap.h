/* The live objects of a full core: what every use of the heap begins with. */
#pragma once

#include "heap/frame_words.h"
#include "heap/mark.h"
#include "heap/room.h"
#include "hotspot/jvm.h"

struct live_heap {
    struct jvm *jvm;
    struct object_model *model;
    struct heap_graph graph;
    struct frame_words frame_words;
    struct heap_work work;
    struct marking marking; /* Empty in a full collection. */
    struct room room;       /* For the steps after the marking. */
};

/* Opens the JVM, finds the roots and marks. Into an empty report it puts the JVM's identity, the
 * totals, the warnings, `in_full_collection` and `is_damaged`. `tables` is NULL without a JVM.
 * It refuses a heap whose marking would need more than `memory` bytes.
 * Whatever the result, `live_heap_close` follows, and `heap` must not move until then. */
bool live_heap_open(struct live_heap *heap, const struct target *target,
                    const struct vm_tables *tables, struct heap_work work, uint64_t memory,
                    struct heap_report *report, struct error *error);
/* Gives the report the process's identity, the last warnings, and the names read from the JVM. */
void live_heap_close(struct live_heap *heap, const struct target *target,
                     struct heap_report *report);

static inline const char *live_heap_class_name(const struct live_heap *heap, uint32_t shape)
{
    return heap->model->classes.items[shape].name;
}
