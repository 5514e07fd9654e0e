/* What the walk learns about threads and locks from Java objects. Frames do not depend on any of
 * it: in the middle of a collection, what cannot be proven is left unknown. */
#pragma once

#include "hotspot/frames/monitors.h"
#include "hotspot/jvm.h"
#include "report/report.h"
#include "stacks/equal_stacks.h"
#include "stacks/trail.h"

struct thread_reader {
    struct report *report;
    struct jvm *jvm;
    struct vm *vm; /* These two are the JVM's. */
    struct java_heap *heap;
    bool monitor_table;           /* Mark words do not point at monitors. */
    struct addrmap vthreads;      /* Java id to the one address by which that thread is known. */
    struct addrmap class_of_lock; /* An initialization lock's ObjectMonitor to its Klass, or 0. */
    struct addrmap by_id;         /* A Java id to its thread, for those before `first_listed`. */
    size_t first_listed; /* From this index on, the report's threads are in the order of ids. */
    struct equal_stacks stacks;
    struct addrmap wait_kinds; /* A shared stack to what its frames say of a wait for no lock. */
    struct trail *trail;       /* NULL unless this is a survey that keeps one. */
    bool may_forget_threads;   /* This survey leaves the unmounted threads out of its report. */
    bool forgets_threads;      /* And the JVM has had virtual threads. */
    bool missed_threads;   /* It has met a question that only all threads together can answer. */
    struct owners *owners; /* These three last from `lock_owners_begin` to `lock_owners_find`. */
    struct lock_search *locks;
    struct future_search *futures;
    uint64_t name_object; /* Unnamed virtual threads share one String. */
    const char *name_text;
    bool knows_ids;
    struct addrmap pool_records;    /* A pool's address to its struct pool_record. */
    struct addrmap runnable_fields; /* A Klass to the offset of its first Runnable, or 0. */
    bool knows_vthread_states;
    /* JDK 21.0.2 and earlier have one state for both kinds of park. */
    bool vthreads_record_timeouts;
    enum java_state vthread_states[UINT8_MAX + 1];
};

/* Also describes the JVM in `report->jvm`. */
void thread_reader_init(struct thread_reader *reader, struct jvm *jvm, struct report *report);
/* A zeroed one is allowed. */
void thread_reader_deinit(struct thread_reader *reader);

/* For a thread whose frames are in place, and whose `java.vm_thread` is set (`java.thread_object`
 * for a virtual one): fills the name, the rest of `java`, `wait` but for its owner, and the lock
 * lines of what it waits for. */
void thread_object_describe(struct thread_reader *reader, struct report_thread *thread);
/* The name that it would give, for which it needs no frames. */
const char *thread_object_name(struct thread_reader *reader, struct report_thread thread);

/* Once the platform threads and the mounted ones are in the report. */
void lock_owners_begin(struct thread_reader *reader);
/* Reads at least what `lock_owners_find` would for a thread that the report will not have. */
void lock_owners_read_ahead(struct thread_reader *reader, struct report_thread *thread);
/* Once all threads are described: fills in whom each Java wait is for. */
void lock_owners_find(struct thread_reader *reader);
/* Likewise: sets the safepoint's state in `report->jvm`, and marks the threads that hold it up. */
void safepoint_describe(struct thread_reader *reader);

/* Once the threads have the JVM's ids: gives the JVM's own, which have no Java name, their whole
 * names. Where those cannot be found, they keep the kernel's. */
void own_names_restore(struct thread_reader *reader);

/* Once all threads are described: sets `io` of the virtual threads that are parked on sockets. */
void vthreads_find_sockets(struct thread_reader *reader);
/* Calls `add` for the live virtual threads that the JDK tracks, and that no carrier has. Unless the
 * reader forgets them, it must add each to the report. */
void vthreads_list(struct thread_reader *reader, void (*add)(void *context, uint64_t object),
                   void *context);
/* Makes the report's threads from `first` on stand there once each, in the order of their ids.
 * Their records move, so nothing may point at them. */
void vthreads_order(struct thread_reader *reader, size_t first);
/* The virtual thread that a JavaThread carries, or 0. */
uint64_t vthread_mounted_on(struct thread_reader *reader, uint64_t vm_thread);

/* The rest is for the files that do this work. */

/* thread_object.c */

/* The JavaThread that a java.lang.Thread names, or 0. */
uint64_t thread_object_vm_thread(struct thread_reader *reader, uint64_t object);
enum java_activity thread_object_activity(struct thread_reader *reader, uint64_t vm_thread);
/* The bytes of a thread's name that the kernel keeps, and those that are always its first. */
enum { KERNEL_NAME_LENGTH = 15, KERNEL_NAME_HEAD = 7 };
/* Whether the kernel's name of a thread is what the JVM makes of this whole one. */
bool kernel_name_fits(const char *kernel, const char *whole);
/* Whether it is a platform thread that has run to its end. */
bool thread_object_has_ended(struct thread_reader *reader, uint64_t object);

/* Once all threads are described: the report's entry for a Java id or a java.lang.Thread, or NULL.
 */
struct report_thread *thread_with_id(struct thread_reader *reader, uint64_t id);
struct report_thread *thread_of_object(struct thread_reader *reader, uint64_t object);

/* Calls `visit` for the report's threads that are `wanted`. Unmounted ones come in the order of
 * their objects' addresses, since a million visits to random pages would take seconds. */
void threads_visit(struct thread_reader *reader,
                   bool (*wanted)(struct thread_reader *reader, const struct report_thread *thread),
                   void (*visit)(struct thread_reader *reader, struct report_thread *thread));

/* synchronizers.c */

/* Each of these sets and clears `reader->locks`. */
void synchronizers_begin(struct thread_reader *reader);
void synchronizers_end(struct thread_reader *reader);
/* Whether the thread waits for a lock of java.util.concurrent, or for a condition of one. */
bool synchronizers_concern(struct thread_reader *reader, const struct report_thread *thread);
/* Completes such a wait. A thread that has been signalled then waits for the lock. */
void synchronizers_follow(struct thread_reader *reader, struct report_thread *thread);

/* futures.c */

/* What those who join a virtual thread are parked for, or 0. */
uint64_t futures_termination_of(struct thread_reader *reader, uint64_t vthread);
/* Sets `reader->futures`. */
void futures_begin(struct thread_reader *reader);
/* Whether the thread has a WAIT_JOIN or a WAIT_FUTURE that can be followed. */
bool futures_concern(struct thread_reader *reader, const struct report_thread *thread);
/* Finds the thread that such a wait is for, if there is one. */
void futures_follow(struct thread_reader *reader, struct report_thread *thread);
/* Looks for the other futures in the pools' queues. A wait that leads nowhere becomes
 * WAIT_OWNERLESS. Clears `reader->futures`. */
void futures_end(struct thread_reader *reader);

/* thread_waits.c. The thread's state and frames must be in place. */

/* `vm_thread` is its own JavaThread, or its carrier's. */
void thread_waits_describe(struct thread_reader *reader, struct report_thread *thread,
                           uint64_t vm_thread);
void thread_waits_describe_unmounted(struct thread_reader *reader, struct report_thread *thread);
/* Once the platform threads are described: sees whether it waits for a class to be initialized. */
void thread_waits_find_class(struct thread_reader *reader, struct report_thread *thread);
/* What it is parked for, or 0. */
uint64_t thread_waits_blocker(struct thread_reader *reader, const struct report_thread *thread);

/* pools.c */

struct pool_record {
    struct report_pool *pool;
    uint64_t object;
    uint64_t queue; /* Its BlockingQueue; 0 for a ForkJoinPool. */
};

/* For a platform thread that has its name: sets its `pool`, which is added to the report's. */
void pool_find(struct thread_reader *reader, struct report_thread *thread);
/* The Runnable that a task wraps, or 0. */
uint64_t pool_unwrap_task(struct thread_reader *reader, uint64_t task);
/* A ForkJoinPool's array of WorkQueues. False if it is unreadable. */
bool pool_work_queues(struct java_heap *heap, uint64_t pool, struct java_array *out);

/* class_init.c */

/* The class whose initialization a blocked thread waits for, or 0. `monitor` may be 0. `recorded`
 * is set to whether the thread itself names the class, as it must for the JVM's dump to show it. */
uint64_t class_init_awaited(struct thread_reader *reader, uint64_t vm_thread, uint64_t monitor,
                            bool *recorded);
/* The JavaThread that is initializing a class, or 0. */
uint64_t class_init_thread(struct thread_reader *reader, uint64_t mirror);

/* vthreads.c */

/* One address for all copies of a mounted virtual thread; 0 for any other object. */
uint64_t vthread_canonical(struct thread_reader *reader, uint64_t object);
/* JAVA_UNKNOWN unless it rests, is new or has ended. */
enum java_state vthread_own_state(struct thread_reader *reader, uint64_t vthread);
/* The same, also right about a timeout where only the frames tell. They must be in place. */
enum java_state vthread_state(struct thread_reader *reader, const struct report_thread *thread);
/* The ObjectMonitor that an unmounted virtual thread is queued on, or 0. */
uint64_t vthread_monitor(struct thread_reader *reader, uint64_t vthread);

/* gcore, run outside a container, records the host's thread ids. If the JVM knows its threads by
 * others, this gives each platform thread of the report its id inside, and keeps the host's. */
void inner_ids_restore(const struct target *target, const struct java_thread *const *pairs,
                       struct report *report);
