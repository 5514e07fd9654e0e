/* Private to the files behind heap.h, which read threads and locks. */
#pragma once

#include "hotspot/heap.h"

/* monitors.c */

/* A lock line about an object. */
struct report_lock monitors_describe_lock(struct heap *heap, enum lock_action action,
                                          uint64_t object);
/* The object that an ObjectMonitor guards. */
uint64_t monitors_object_of(struct heap *heap, uint64_t monitor);
/* The thread's innermost Java frame, or NULL. */
struct report_frame *monitors_top_frame(const struct report_thread *thread);

/* thread_object.c */

/* The JavaThread that a java.lang.Thread names, or 0. */
uint64_t thread_object_vm_thread(struct heap *heap, uint64_t object);
enum java_activity thread_object_activity(struct heap *heap, uint64_t vm_thread);
/* Whether it is a platform thread that has run to its end. */
bool thread_object_has_ended(struct heap *heap, uint64_t object);

/* thread_waits.c. The thread's state and frames must be in place. */

/* `vm_thread` is its own JavaThread, or its carrier's. */
void thread_waits_describe(struct heap *heap, struct report_thread *thread, uint64_t vm_thread);
void thread_waits_describe_unmounted(struct heap *heap, struct report_thread *thread);
/* Once all threads are described: finds those that wait for a class to be initialized. */
void thread_waits_find_classes(struct heap *heap);
/* What it is parked for, or 0. */
uint64_t thread_waits_blocker(struct heap *heap, const struct report_thread *thread);

/* class_init.c */

/* Tells the search below of a method that is on a stack, and whose name is `function`. */
void class_init_note_frame(struct heap *heap, uint64_t method, const char *function);
/* The class whose initialization a blocked thread waits for, or 0. `monitor` may be 0. */
uint64_t class_init_awaited(struct heap *heap, uint64_t vm_thread, uint64_t monitor);
/* The JavaThread that is initializing a class, or 0. */
uint64_t class_init_thread(struct heap *heap, uint64_t mirror);

/* vthreads.c */

/* One address for all copies of a virtual thread; 0 for any other object. */
uint64_t vthread_canonical(struct heap *heap, uint64_t object);
/* JAVA_UNKNOWN unless it rests, is new or has ended. */
enum java_state vthread_own_state(struct heap *heap, uint64_t vthread);
/* The same, also right about a timeout where only the frames tell. They must be in place. */
enum java_state vthread_state(struct heap *heap, const struct report_thread *thread);
/* The ObjectMonitor that an unmounted virtual thread is queued on, or 0. */
uint64_t vthread_monitor(struct heap *heap, uint64_t vthread);
