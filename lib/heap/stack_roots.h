/* The objects that threads' frames and registers hold. A word that looks like a reference, and that
 * frame_words.h does not vouch for, is doubtful: frames and registers are full of stale ones. */
#pragma once

#include "heap/frame_words.h"
#include "heap/graph.h"
#include "hotspot/frames/mixed_stack.h"

/* Adds the ROOT_STACKs of all threads, each thread's from its newest frame to its oldest. False if
 * a stack could not be read. */
bool stack_roots_find(struct heap_graph *graph, struct jvm *jvm);

/* The Java method whose frame has such a root. Zeroed if that is unknown. */
struct source_frame stack_root_frame(struct jvm *jvm, const struct root *root);
/* The same for a slot of one of a virtual thread's chunks. */
struct source_frame frozen_root_frame(struct jvm *jvm, uint64_t vthread, uint64_t chunk,
                                      uint64_t slot);
/* Replaces the frames of `stack` by a thread's, without unwinding native code. Returns the kernel's
 * thread, or NULL if there is none and so are no frames. */
const struct thread *stack_roots_walk(struct jvm *jvm, const struct java_thread *java,
                                      struct stack *stack);
