/* One call of a Java method, and the reading of the places where its frame keeps values. */
#pragma once

#include "hotspot/frames/debug_info.h"
#include "hotspot/jvm.h"

/* A compiled frame has one for each inlined method. */
struct activation {
    uint64_t method;
    uint64_t sp, fp; /* As in `struct frame`. */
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

/* The bits of a ScopeValue of compiled code. False, with `*out` 0, if they cannot be had. */
bool activation_read(struct jvm *jvm, const struct activation *activation, struct scope_value value,
                     uint64_t *out);
/* The object that the bits of such a value lead to, or 0. `locked` is as for `oop_from_frame`. */
uint64_t activation_object(struct jvm *jvm, const struct activation *activation,
                           struct scope_value value, uint64_t bits, bool locked);
