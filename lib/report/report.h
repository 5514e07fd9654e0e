/* Everything that is known about one process, as plain data. The walk fills it; renderers read it.
 *
 * Strings live in the report's arena, or are static. Those from the target are untrusted bytes,
 * meant as UTF-8. NULL, and 0 for ids, addresses and lines, mean unknown. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

enum frame_kind { FRAME_NATIVE, FRAME_JAVA, FRAME_STUB };
enum frame_mode { MODE_NONE, MODE_INTERPRETED, MODE_C1, MODE_C2, MODE_JVMCI, MODE_NATIVE };
/* How a frame was found. */
enum frame_trust { TRUST_CONTEXT, TRUST_CFI, TRUST_VM, TRUST_FRAME_POINTER, TRUST_SCAN };
enum stack_end { END_COMPLETE, END_TRUNCATED, END_LOST };

enum lock_action {
    LOCK_LOCKED,
    LOCK_WAITING_TO_LOCK,
    LOCK_WAITING_ON,
    LOCK_PARKING,
    LOCK_WAITING_TO_RELOCK, /* Notified in wait(), and now blocked. */
    LOCK_ELIMINATED,        /* The compiler removed the locking. */
};

struct report_lock {
    enum lock_action action;
    uint64_t address;
    const char *class_name;    /* Dotted, or "pthread_mutex_t". */
    const char *mirror_of;     /* For a java.lang.Class, the class that it stands for. */
    bool worded_as_relock;     /* This JVM's own dump says "waiting to re-lock" for it. */
    bool class_initialization; /* The wait is for `mirror_of` to be initialized. */
};

struct report_frame {
    uint64_t pc;
    const char *function;  /* A demangled symbol, "a.b.Class.method", or a stub's name. */
    const char *signature; /* Java only: "(I)J". */
    const char *module;    /* Native: the module's path. Java: "java.base@17.0.9". */
    const char *file;
    uint64_t offset; /* Native: from the symbol; without one, from the module's load address. */
    struct report_lock *locks; /* In the order of the JVM's own dump. */
    uint32_t lock_count;
    uint32_t line;
    enum frame_kind kind : 8;
    enum frame_mode mode : 8;
    enum frame_trust trust : 8;
    bool inlined : 1;      /* Into the next frame. */
    bool approximate : 1;  /* The line and the inlining are not sure. */
    bool signal_frame : 1; /* The kernel's trampoline: the next frame was interrupted. */
    bool after_gap : 1;    /* The frames before this one are lost. */
};

typedef VEC(struct report_frame) frame_list;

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
    struct report_lock lock;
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
    struct report_frame *frames; /* Innermost first. */
    size_t frame_count;
    enum stack_end end;
    const char *end_reason; /* Unless complete. */
};

struct report_process {
    int32_t pid, host_pid, ppid;
    int32_t child_count; /* -1 if unknown. */
    const char *name, *arch;
    int64_t captured_at; /* Seconds since the epoch. */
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

struct report_module {
    const char *path, *build_id;
    uint64_t start, end;
    const char *symbols; /* Where they came from, in one word; NULL if no frame needed them. */
    const char *detail;  /* For --explain: what was used, or where it was sought. */
    const char *remedy;
};

/* A line of --explain about something other than a module or a thread. */
struct report_note {
    const char *topic; /* "core", "sidecar", "jvm" */
    const char *text;
    const char *remedy;
};

struct report {
    struct arena arena;
    struct report_process process;
    struct report_jvm jvm;
    struct report_crash crash;
    bool mutexes_checked;
    bool incomplete;                     /* Something other than the end of a stack is missing. */
    VEC(struct report_thread *) threads; /* Platform threads, then virtual ones. */
    VEC(struct report_module) modules;
    VEC(struct report_note) notes;
    string_list warnings;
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
/* A warning that is there already is not added again. */
void report_warn(struct report *report, const char *format, ...) PRINTF_LIKE(2);
/* `remedy` may be NULL. */
void report_explain(struct report *report, const char *topic, const char *text, const char *remedy);
/* Puts a lock line first under a frame. */
void report_prepend_lock(struct report *report, struct report_frame *frame,
                         struct report_lock lock);
