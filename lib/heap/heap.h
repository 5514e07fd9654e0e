/* From a full core to a report of what fills the Java heap, and who holds it. */
#pragma once

#include "heap/live_heap.h"

struct heap_options {
    bool histogram;        /* Only counts and shallow sizes. */
    bool values;           /* Also read keys and strings. */
    bool picture;          /* Also fill `blocks`. */
    bool is_beside_target; /* To page would slow the JVM, or have the kernel kill it. */
    uint64_t memory;       /* What needs more bytes than this goes to a disk, or is refused. */
    struct heap_work work;
};

/* Fills an empty report, which needs freeing also after a failure. `tables` may be NULL. */
bool heap_analyse(const struct target *target, const struct vm_tables *tables,
                  const struct heap_options *options, struct heap_report *report,
                  struct error *error);
