/* Everything that the walk learns from Java objects. Frames do not depend on any of it: in the
 * middle of a collection, what cannot be proven is left unknown. */
#pragma once

#include "hotspot/objects/klass.h"
#include "hotspot/objects/stack_chunk.h"

struct heap {
    struct vm *vm;
    struct java_heap java;
    enum gc_motion phase;
    struct zgc zgc;
    bool monitor_table;      /* Mark words do not point at monitors. */
    struct addrmap vthreads; /* Java id to the one address by which that thread is known. */
    VEC(struct report_lock) frame_locks; /* Scratch space. */
    uint64_t monitors_read;
    bool monitors_cut;
    address_list initializers;    /* The classes whose <clinit> is on some stack. */
    struct addrmap class_of_lock; /* An initialization lock's ObjectMonitor to its Klass, or 0. */
    bool knows_vthread_states;
    bool vthreads_record_timeouts; /* JDK 21.0.2 and earlier have one state for both kinds of park.
                                    */
    enum java_state vthread_states[UINT8_MAX + 1];
};

/* The readers of threads and locks pass their own state to those of objects. */
#define oop_mark(heap, ...) oop_mark(&(heap)->java, ##__VA_ARGS__)
#define oop_seems_locked(heap, ...) oop_seems_locked(&(heap)->java, ##__VA_ARGS__)
#define oop_klass(heap, ...) oop_klass(&(heap)->java, ##__VA_ARGS__)
#define oop_identity(heap, ...) oop_identity(&(heap)->java, ##__VA_ARGS__)
#define oop_size(heap, ...) oop_size(&(heap)->java, ##__VA_ARGS__)
#define oop_load(heap, ...) oop_load(&(heap)->java, ##__VA_ARGS__)
#define oop_in_vm_field(heap, ...) oop_in_vm_field(&(heap)->java, ##__VA_ARGS__)
#define oop_is_handle(heap, ...) oop_is_handle(&(heap)->java, ##__VA_ARGS__)
#define oop_from_frame(heap, ...) oop_from_frame(&(heap)->java, ##__VA_ARGS__)
#define oop_array(heap, ...) oop_array(&(heap)->java, ##__VA_ARGS__)
#define klass_at(heap, ...) klass_at(&(heap)->java, ##__VA_ARGS__)
#define klass_name(heap, ...) klass_name(&(heap)->java, ##__VA_ARGS__)
#define klass_module(heap, ...) klass_module(&(heap)->java, ##__VA_ARGS__)
#define klass_mirror(heap, ...) klass_mirror(&(heap)->java, ##__VA_ARGS__)
#define klass_of_mirror(heap, ...) klass_of_mirror(&(heap)->java, ##__VA_ARGS__)
#define field_address(heap, ...) field_address(&(heap)->java, ##__VA_ARGS__)
#define field_uint(heap, ...) field_uint(&(heap)->java, ##__VA_ARGS__)
#define field_object(heap, ...) field_object(&(heap)->java, ##__VA_ARGS__)
#define field_static_address(heap, ...) field_static_address(&(heap)->java, ##__VA_ARGS__)
#define java_string_text(heap, ...) java_string_text(&(heap)->java, ##__VA_ARGS__)
#define stack_chunk_is_narrow(heap, ...) stack_chunk_is_narrow(&(heap)->java, ##__VA_ARGS__)
#define stack_chunk_read(heap, ...) stack_chunk_read(&(heap)->java, ##__VA_ARGS__)
#define vthread_tail_chunk(heap, ...) vthread_tail_chunk(&(heap)->java, ##__VA_ARGS__)
#define heap_contains(heap, ...) heap_contains(&(heap)->java, ##__VA_ARGS__)
#define heap_find_range gc_reserved_range
#define GC_IDLE GC_STILL

/* Cannot fail. Also sets the collector's name and state in `report->jvm`. */
struct heap *heap_open(struct vm *vm);
void heap_close(struct heap *heap);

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
