/* One call of a Java method: what the frame walk hands to the code that reads its monitors. */
#pragma once

#include "base/common.h"

/* Of a method's access flags. */
enum { ACCESS_STATIC = 0x8, ACCESS_SYNCHRONIZED = 0x20, ACCESS_NATIVE = 0x100 };

/* Where a reference outside an object lies. */
struct oop_home {
    uint64_t chunk;     /* The StackChunk that holds the frame, or 0 on a thread's stack. */
    uint64_t vm_thread; /* Whose stack that is; 0 if unknown. */
    uint64_t sp;        /* Of the frame, as its callee has extended it; 0 in the thread itself. */
};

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
