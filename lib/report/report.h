/* What the stacks analysis finds out about one process, as plain data for the renderers.
 *
 * Strings live in the report's arena, or are static. Those from the target are untrusted bytes,
 * meant as UTF-8. NULL, and 0 for ids, addresses and lines, mean unknown. */
#pragma once

#include "base/diagnostics.h"
#include "base/identity.h"
#include "base/source_frame.h"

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
    enum java_state state;
    enum java_activity activity;
    int32_t priority;
    bool described; /* The Thread object was readable: id, state, priority and daemon hold. */
    bool daemon, is_virtual;
    bool holds_up_safepoint;
    bool left_attached; /* Its native thread ended without detaching from the JVM. */
    const struct report_thread *carrier; /* Of a mounted virtual thread. */
    const struct report_thread *mounted; /* On a carrier. */
};

enum wait_kind { WAIT_NONE, WAIT_MONITOR, WAIT_SYNCHRONIZER, WAIT_PTHREAD_MUTEX };

/* What is known of a lock that no live thread is recorded to own. */
enum lock_holder {
    HOLDER_UNKNOWN,
    HOLDER_NOBODY,  /* It is free, and no waiter has taken it yet. */
    HOLDER_READERS, /* A read-write lock counts its read holds, and does not say whose they are. */
    HOLDER_ENDED,   /* A thread ended without releasing it. */
};

/* A lock that a thread cannot go on without. Waiting for a notification or a condition is none. */
struct report_wait {
    enum wait_kind kind;
    struct frame_lock lock;
    uint64_t monitor; /* The ObjectMonitor. */
    bool timed;       /* It gives up by itself. */
    const struct report_thread *owner;
    enum lock_holder holder; /* If there is no owner. */
};

struct report_thread {
    int32_t tid, host_tid; /* 0 for a virtual thread. */
    const char *name;      /* The Java name where there is one. */
    bool is_java;
    bool in_futex;       /* Asleep in a futex wait. */
    bool futex_timed;    /* That wait has a timeout. */
    bool in_system_call; /* In any, a futex wait too. */
    struct report_java java;
    struct report_wait wait;
    const char **kernel_frames;
    size_t kernel_frame_count;
    struct source_frame *frames; /* Innermost first. */
    size_t frame_count;
    enum stack_end end;
    const char *end_reason; /* Unless complete. */
};

struct report_jvm {
    bool present;
    bool starting;            /* It has no Java threads yet. */
    const char *name;         /* "OpenJDK 64-Bit Server VM" */
    const char *version, *gc; /* "17.0.18+8", "G1" */
    bool safepoint_pending, at_safepoint, collecting;
    bool threads_unlisted; /* The JDK keeps no list of some virtual threads. */
    bool monitors_checked, synchronizers_checked; /* For owners, and so for deadlocks. */
};

struct report_crash {
    const struct report_thread *thread; /* NULL if the process did not crash. */
    int32_t signal, code; /* The first fault, not the abort that a handler made of it. 0: none. */
    bool has_address;
    uint64_t address;
    size_t frame; /* Index of the faulting frame. */
    bool stack_overflow;
};

struct report {
    struct arena arena;
    struct process_identity process;
    struct report_jvm jvm;
    struct report_crash crash;
    bool mutexes_checked;
    VEC(struct report_thread *) threads; /* Platform threads, then virtual ones. */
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

/* Whether the JVM is stopping its Java threads, or has stopped them. */
static inline bool report_in_safepoint(const struct report_jvm *jvm)
{
    return jvm->safepoint_pending || jvm->at_safepoint;
}

/* A zeroed thread that never moves. */
struct report_thread *report_add_thread(struct report *report);
/* Puts a lock line first under a frame. */
void report_prepend_lock(struct report *report, struct source_frame *frame, struct frame_lock lock);
/* The thread's innermost Java frame, or NULL. */
struct source_frame *thread_top_java_frame(const struct report_thread *thread);
