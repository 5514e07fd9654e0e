/* The state of one decoding of a JVM. Its caches hold only while the target stands still. */
#pragma once

#include "hotspot/code_cache.h"
#include "hotspot/java_abi.h"
#include "hotspot/thread_reader.h"

struct jvm {
    struct vm vm;
    struct java_heap *heap;
    struct thread_reader *threads;
    struct code_cache code;
    const struct java_abi *abi;
    int8_t bcp_slot;
    uint8_t sender_sp_register;
    uint64_t call_stub_return;
    struct addrmap methods;
    struct addrmap sites; /* Of return addresses and bytecodes. */
    struct addrmap read_ahead_pcs;
    struct arena arena;
};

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
    bool is_reporting_crash;
};

typedef VEC(struct java_thread) java_thread_list;

/* Also describes the JVM in the report. */
struct jvm *jvm_open(const struct target *target, const struct vm_tables *tables,
                     struct report *report);
/* Adds warnings for what could not be read. */
void jvm_close(struct jvm *jvm);

/* False if the list cannot be read, as opposed to being empty. */
bool jvm_list_threads(struct jvm *jvm, java_thread_list *out);

/* The JavaFrameAnchor at an address. False if it is unreadable. */
bool jvm_read_anchor(struct jvm *jvm, uint64_t address, struct anchor *out);
