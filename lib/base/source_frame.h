/* A frame as people read it: one call of one function, which may be inlined into the next. The
 * native and the Java decoder both describe their physical frames in these terms.
 *
 * Strings from the target are untrusted bytes, meant as UTF-8. NULL, and 0 for addresses and lines,
 * mean unknown. */
#pragma once

#include "base/vec.h"

enum frame_kind { FRAME_NATIVE, FRAME_JAVA, FRAME_STUB };
enum frame_mode { MODE_NONE, MODE_INTERPRETED, MODE_C1, MODE_C2, MODE_JVMCI, MODE_NATIVE };
/* How a frame was found. */
enum frame_trust { TRUST_CONTEXT, TRUST_CFI, TRUST_VM, TRUST_FRAME_POINTER, TRUST_SCAN };

enum lock_action {
    LOCK_LOCKED,
    LOCK_WAITING_TO_LOCK,
    LOCK_WAITING_ON,
    LOCK_PARKING,
    LOCK_WAITING_TO_RELOCK, /* Notified in wait(), and now blocked. */
    LOCK_ELIMINATED,        /* The compiler removed the locking. */
};

struct frame_lock {
    uint64_t address;
    const char *class_name; /* Dotted, or "pthread_mutex_t". */
    const char *mirror_of;  /* For a java.lang.Class, the class that it stands for. */
    enum lock_action action;
    bool worded_as_relock;     /* This JVM's own dump says "waiting to re-lock" for it. */
    bool class_initialization; /* The wait is for `mirror_of` to be initialized. */
    bool of_thread; /* Threads share the frame, so `address` is not theirs: see `thread_lock_line`.
                     */
};

enum value_state {
    VALUE_KNOWN,
    VALUE_OPTIMIZED_OUT, /* The JVM no longer has it, or has no record of where it is just now. */
    VALUE_UNREADABLE,    /* The capture lacks it, or the collector was moving it. */
};

/* A Java frame's `this`, or an argument or a local variable. */
struct frame_value {
    const char *name;
    const char *type;       /* As declared: "int", "java.util.List". */
    const char *text;       /* NULL unless it is known. */
    const char *class_name; /* Of the object itself; NULL for a primitive and for null. */
    enum value_state state;
    bool is_string; /* `text` is a String's own, without quotes. */
};

struct frame_values {
    size_t count;
    struct frame_value items[];
};

struct source_frame {
    uint64_t pc;
    const char *function;  /* A demangled symbol, "a.b.Class.method", or a stub's name. */
    const char *signature; /* Java only: "(I)J". */
    const char *module;    /* Native: the module's path. Java: "java.base@17.0.9". */
    const char *file;
    uint64_t offset; /* Native: from the symbol; without one, from the module's load address. */
    const struct frame_values *values; /* NULL unless they were asked for. */
    struct frame_lock *locks;          /* In the order of the JVM's own dump. */
    uint32_t lock_count;
    uint32_t line;
    enum frame_kind kind : 8;
    enum frame_mode mode : 8;
    enum frame_trust trust : 8;
    bool inlined : 1;      /* Into the next frame. */
    bool approximate : 1;  /* Its line is unknown, and so are the calls inlined into it. */
    bool signal_frame : 1; /* The kernel's trampoline: the next frame was interrupted. */
    bool after_gap : 1;    /* The frames before this one are lost. */
};

typedef VEC(struct source_frame) frame_list;
