/* What the stacks analysis finds out about one process, as plain data for the renderers.
 *
 * Strings live in the report's arena, or are static. Those from the target are untrusted bytes,
 * meant as UTF-8. NULL, and 0 for ids, addresses and lines, mean unknown. */
#pragma once

#include "base/activity.h"
#include "base/diagnostics.h"
#include "base/identity.h"
#include "base/jvm_vitals.h"
#include "base/source_frame.h"
#include "report/crash.h"

enum stack_end { END_COMPLETE, END_TRUNCATED, END_LOST };

/* java.lang.Thread.State, with the detail that the JVM's dump gives in parentheses. */
enum java_state {
    JAVA_UNKNOWN,
    JAVA_NEW,
    JAVA_RUNNABLE,
    JAVA_BLOCKED,
    JAVA_SLEEPING,
    JAVA_IN_WAIT,
    JAVA_IN_TIMED_WAIT,
    JAVA_PARKED,
    JAVA_TIMED_PARKED,
    JAVA_TERMINATED,
};

/* Where the JVM itself says that a platform thread is executing. */
enum java_activity {
    ACTIVITY_UNKNOWN,
    ACTIVITY_JAVA,
    ACTIVITY_VM,
    ACTIVITY_NATIVE,
    ACTIVITY_BLOCKED
};

struct report_java {
    uint64_t id;
    uint64_t vm_thread;     /* The JavaThread: the dump's tid=. 0 for a virtual thread. */
    uint64_t thread_object; /* The java.lang.Thread. */
    uint64_t last_java_sp;
    uint64_t awaited; /* The object of its lock line that is `of_thread`. */
    int32_t priority;
    enum java_state state : 8;
    enum java_activity activity : 8;
    bool described; /* The Thread object was readable: id, state, priority and daemon hold. */
    bool daemon, is_virtual;
    bool holds_up_safepoint;
    bool in_critical_region; /* Of JNI: it has an array or a string that must not move. */
    bool left_attached;      /* Its native thread ended without detaching from the JVM. */
    const struct report_thread *carrier; /* Of a mounted virtual thread. */
    const struct report_thread *mounted; /* On a carrier. */
};

/* A thread pool of the JDK, Tomcat or Jetty that has a platform thread as a worker. */
struct report_pool {
    const char *name; /* What its workers' names begin with: "pool-1-thread-". May be empty. */
    const char *class_name;
    uint64_t address;  /* A collection may change it. */
    size_t index;      /* In the report's `pools`. */
    uint32_t size;     /* Its workers among the report's threads. */
    uint32_t limit;    /* Its maximum size, or a ForkJoinPool's parallelism; 0 if it has none. */
    uint32_t expected; /* With fewer workers than this, another is on its way; 0 if unknown. */
    int64_t queued;    /* The tasks that no worker has taken; -1 if unknown. */
    bool scheduled;    /* Those include tasks that are not due. */
};

enum wait_kind {
    WAIT_NONE,
    WAIT_MONITOR,
    WAIT_SYNCHRONIZER,
    WAIT_PTHREAD_MUTEX,
    WAIT_PTHREAD_JOIN,
    WAIT_JOIN,
    WAIT_FUTURE,    /* A thread runs its task, or that is in a pool's queue. */
    WAIT_OWNERLESS, /* For any other object: a latch, a semaphore, a condition, a notification. */
};

/* What is known of a lock that no live thread is recorded to own. */
enum lock_holder {
    HOLDER_UNKNOWN,
    HOLDER_NOBODY,  /* It is free, and no waiter has taken it yet. */
    HOLDER_READERS, /* Its state counts read holds. */
    HOLDER_WRITER,  /* A StampedLock is held for writing, and does not say by whom. */
    HOLDER_ENDED,   /* A thread ended without releasing it. */
};

/* The threads that are known to hold a read-write lock for reading. */
struct report_readers {
    const struct report_thread **threads;
    size_t count;
    bool complete; /* No other live thread does. */
};

/* What a thread cannot go on without. Idle threads have one too: see `wait_is_for_lock`. */
struct report_wait {
    enum wait_kind kind;
    enum lock_holder holder : 8; /* If there is no owner. */
    bool timed;                  /* It gives up by itself. */
    bool shared;                 /* It wants a read-write lock for reading. */
    struct frame_lock lock;
    uint64_t monitor; /* The ObjectMonitor. */
    /* Who holds the lock, must end, or runs the future's task. For a condition or a notification,
     * who holds the lock that the waiter needs in order to return, even after a timeout. */
    const struct report_thread *owner;
    const struct report_readers *readers;
    const struct report_thread *behind; /* The queued writer that a reader may not overtake. */
    const struct report_pool *pool;     /* In whose queue the future's task is. */
    uint64_t
        shared_key; /* Equal for all waiters of a CompletableFuture, whose address is unknown. */
};

static inline bool wait_is_for_lock(const struct report_wait *wait)
{
    return wait->kind == WAIT_MONITOR || wait->kind == WAIT_SYNCHRONIZER ||
           wait->kind == WAIT_PTHREAD_MUTEX;
}

/* The socket that a thread is blocked on. */
struct report_io {
    enum socket_action action;
    struct socket_facts socket;
};

struct report_thread {
    int32_t tid, host_tid; /* 0 for a virtual thread. */
    const char *name;      /* The Java name where there is one. */
    bool is_java;
    bool in_futex;       /* Asleep in a futex wait. */
    bool futex_timed;    /* That wait has a timeout. */
    bool in_system_call; /* In any, a futex wait too. */
    uint32_t index;      /* In the report's `threads`. */
    struct report_java java;
    struct report_wait wait;
    const struct report_pool *pool;         /* Whose worker it is, or NULL. */
    const struct thread_activity *activity; /* Its CPU time; NULL if unknown. */
    const struct report_io *io;             /* NULL if it is on no socket, or that is unknown. */
    const char **kernel_frames;
    struct source_frame *frames; /* Innermost first. */
    size_t frame_count;
    const struct shared_stack *shared; /* If not NULL, it owns the frames, which must not change. */
    uint32_t kernel_frame_count;
    enum stack_end end;
    const char *end_reason; /* Unless complete. */
};

/* The collection, or other operation of the JVM, that is in progress. */
struct collector_state {
    const char *operation; /* Of the safepoint: "G1CollectFull". */
    bool knows_safepoint_age;
    uint64_t safepoint_ms; /* It has lasted at least so long. */
};

struct report_jvm {
    bool present;
    bool starting;            /* It has no Java threads yet. */
    const char *name;         /* "OpenJDK 64-Bit Server VM" */
    const char *version, *gc; /* "17.0.18+8", "G1" */
    struct jvm_vitals vitals;
    struct collector_state collector;
    bool safepoint_pending, at_safepoint, collecting;
    bool threads_unlisted; /* The JDK keeps no list of some virtual threads. */
    bool pools_unread;     /* The capture lacks what leads from a thread to its pool. */
    bool monitors_checked, synchronizers_checked; /* For owners, and so for deadlocks. */
};

struct report {
    struct arena arena;
    struct process_identity process;
    struct report_jvm jvm;
    struct report_crash crash;
    bool mutexes_checked;
    bool has_cpu_times; /* Of any thread. */
    bool observed;      /* The capture looked at sockets, and watched the busy threads. */
    VEC(struct report_thread *) threads; /* Platform threads, then virtual ones. */
    size_t shared_stack_count;
    VEC(struct report_pool *) pools;
    module_summary_list modules;
    struct diagnostics diagnostics;
};

/* A zeroed report is an empty one. */
void report_free(struct report *report);

/* The thread's own id, or its carrier's; 0 for a virtual thread that is not mounted. */
static inline int32_t report_running_tid(const struct report_thread *thread)
{
    return thread->java.carrier ? thread->java.carrier->tid : thread->tid;
}

/* A mounted virtual thread, and not its carrier, is what holds and waits for locks. */
static inline struct report_thread *thread_running_on(const struct report_thread *thread)
{
    return (struct report_thread *)(thread->java.mounted ? thread->java.mounted : thread);
}

/* A lock line of one of the thread's frames, with the thread's own object. */
static inline struct frame_lock thread_lock_line(const struct report_thread *thread,
                                                 const struct source_frame *frame, uint32_t index)
{
    struct frame_lock lock = frame->locks[index];
    lock.address = lock.of_thread ? thread->java.awaited : lock.address;
    return lock;
}

/* Whether the JVM is stopping its Java threads, or has stopped them. */
static inline bool report_in_safepoint(const struct report_jvm *jvm)
{
    return jvm->safepoint_pending || jvm->at_safepoint;
}

/* A zeroed thread that never moves. */
struct report_thread *report_add_thread(struct report *report);
/* Makes a thread that lives in the report's arena its last. */
void report_append_thread(struct report *report, struct report_thread *thread);
/* Puts a lock line first under a frame. */
void report_prepend_lock(struct report *report, struct source_frame *frame, struct frame_lock lock);
/* The thread's innermost Java frame, or NULL. */
struct source_frame *thread_top_java_frame(const struct report_thread *thread);
