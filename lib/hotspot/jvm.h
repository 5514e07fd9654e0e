/* A JVM that answers questions about one instant of a process. It knows nothing of reports.
 *
 * Each analysis opens one of its own, and so has its own allowance of effort (see vm.h) and its own
 * caches, which hold only while the target stands still. */
#pragma once

#include "hotspot/objects/klass.h"
#include "hotspot/vm/code_cache.h"
#include "hotspot/vm/java_abi.h"
#include "hotspot/vm/perf_counters.h"

/* Where a thread last left Java code. There is none if sp is 0. */
struct anchor {
    uint64_t pc, sp, fp;
};

struct java_thread {
    uint64_t address; /* The JavaThread. */
    int32_t tid;
    struct range stack;
    struct anchor anchor;
    /* In Java or the VM: it can have Java frames even without an anchor. */
    bool is_busy;
};

typedef VEC(struct java_thread) java_thread_list;

struct jvm {
    struct vm vm;
    struct java_heap *heap;
    struct code_cache code;
    struct diagnostics *diagnostics; /* The opener's. */

    bool knows_threads;       /* The list was readable. It is empty while the JVM starts. */
    java_thread_list threads; /* In the order of their stacks. */
    /* For each of the target's threads, the JavaThread that runs on it, or NULL. */
    const struct java_thread **on_kernel_thread;

    perf_counter_list counters; /* For `jvm_counters`. */
    bool counters_listed;

    /* What the decoder of frames keeps. */
    const struct java_abi *abi;
    int8_t bcp_slot;
    uint8_t sender_sp_register;
    uint64_t call_stub_return;
    struct addrmap methods;
    struct addrmap sites; /* Of return addresses and bytecodes. */
    struct addrmap read_ahead_pcs;
    address_list initializers; /* The classes whose <clinit> is among the frames described. */
    VEC(struct frame_lock) frame_locks; /* Scratch space. */
    uint64_t monitors_read;
    bool monitors_cut;
    struct locals *locals; /* NULL unless values are wanted. */

    struct arena arena, names; /* `vm.names` is the second. */
};

/* `tables` are the target's, and all three arguments must outlive the handle. NULL if `tables` is
 * NULL or unusable; `diagnostics` then says why. */
struct jvm *jvm_open(const struct target *target, const struct vm_tables *tables,
                     struct diagnostics *diagnostics);
/* Warns of what could not be read. Unless `keep` is NULL, that arena takes over the strings which
 * the handle has returned. A NULL handle is allowed. */
void jvm_close(struct jvm *jvm, struct arena *keep);

/* The JavaFrameAnchor at an address. False if it is unreadable. */
bool jvm_read_anchor(struct jvm *jvm, uint64_t address, struct anchor *out);
