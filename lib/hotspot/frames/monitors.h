/* The monitors that a frame holds. Frames list them alike in every locking mode. */
#pragma once

#include "hotspot/jvm.h"

/* One call of a Java method. A compiled frame has one for each inlined method. */
struct activation {
    uint64_t method;
    uint64_t sp, fp; /* Of the physical frame; sp is unextended. */
    struct oop_home home;

    /* Interpreted: the slot that holds the top of the monitor block, which also ends there. */
    uint64_t monitor_top_slot;

    /* Compiled, and native wrappers. */
    uint64_t nmethod;
    uint64_t oops;     /* Its oop table. */
    uint64_t monitors; /* This scope's list, in the scope stream; 0 if none or not exactly known. */
    uint64_t objects;  /* The pc's scalar-replaced objects, in that stream; or 0. */
    uint64_t callee_blob; /* The runtime stub directly above, which may hold its registers; or 0. */
    uint64_t callee_sp;
};

/* Sets the frame's locks, in `vm.names`. If the method is a class initializer, its class is added
 * to `jvm->initializers`. */
void monitors_of_frame(struct jvm *jvm, const struct activation *activation,
                       struct source_frame *frame);
/* A lock line about an object. */
struct frame_lock monitors_describe_lock(struct jvm *jvm, enum lock_action action, uint64_t object);
/* The object that an ObjectMonitor guards. */
uint64_t monitors_object_of(struct jvm *jvm, uint64_t monitor);
