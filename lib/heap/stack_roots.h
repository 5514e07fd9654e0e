/* The objects that threads' frames and registers hold.
 *
 * A compiled frame that stands at a call has an OopMap, which says exactly which of its slots are
 * references; its other slots are often stale. Any other word that looks like a reference is a
 * guess, and counts unless what it leads to shows that it is left over from before a collection. */
#pragma once

#include "heap/graph.h"
#include "hotspot/jvm.h"

/* Adds the ROOT_STACKs of all threads, each thread's from its newest frame to its oldest. False if
 * a stack could not be read. */
bool stack_roots_find(struct heap_graph *graph, struct jvm *jvm);

/* The Java method whose frame has such a root. Zeroed if that is unknown. */
struct source_frame stack_root_frame(struct jvm *jvm, const struct root *root);
