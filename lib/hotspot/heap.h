/* Everything that the walk learns from Java objects. Frames do not depend on any of it: in the
 * middle of a collection, what cannot be proven is left unknown. */
#pragma once

#include "base/ranges.h"
#include "hotspot/activation.h"
#include "hotspot/vm.h"

struct heap;

/* Cannot fail. Also sets the collector's name and state in `report->jvm`. */
struct heap *heap_open(struct vm *vm);
void heap_close(struct heap *heap);
/* The addresses that are reserved for the heap, with no walk. Empty if unknown or `tables` is NULL.
 */
struct range heap_find_range(const struct target *target, const struct vm_tables *tables);
/* Reads nothing. Always false with ZGC, whose heap is not one range. */
bool heap_contains(const struct heap *heap, uint64_t address);

/* A class as the JVM's dump prints it ("a.B$$Lambda/0x..."), or NULL. Cached. */
const char *klass_name(struct heap *heap, uint64_t klass);
/* "java.base@17.0.9", or NULL in an unnamed module. Cached. */
const char *klass_module(struct heap *heap, uint64_t klass);

/* Sets the frame's locks to the monitors that it holds. */
void monitors_of_frame(struct heap *heap, const struct activation *activation,
                       struct report_frame *frame);

/* For a thread whose frames are in place, and whose `java.vm_thread` is set (`java.thread_object`
 * for a virtual one): fills the name, the rest of `java`, `wait` but for its owner, and the lock
 * lines of what it waits for. */
void thread_object_describe(struct heap *heap, struct report_thread *thread);

/* Once all threads are described: fills each `wait.owner` of a Java lock. */
void lock_owners_find(struct heap *heap);
/* Likewise: sets the safepoint's state in `report->jvm`, and marks the threads that hold it up. */
void safepoint_describe(struct heap *heap);

/* The live virtual threads that the JDK tracks. Mounted ones may be among them. */
void vthreads_list(struct heap *heap, address_list *out);
/* The virtual thread that a JavaThread carries, or 0. */
uint64_t vthread_mounted_on(struct heap *heap, uint64_t vm_thread);

/* A piece of a virtual thread's stack that was frozen into the heap. Empty if sp >= end. */
struct stack_chunk {
    uint64_t object, parent; /* `parent` holds older frames; 0 ends the chain. */
    uint64_t sp, end;        /* Addresses. */
};

/* The innermost chunk's object, which is 0 if nothing is frozen. False if unreadable. */
bool vthread_tail_chunk(struct heap *heap, uint64_t vthread, uint64_t *object);
bool stack_chunk_read(struct heap *heap, uint64_t object, struct stack_chunk *out);
