/* What is known of a crash, as plain data. report.h says whose the strings are. */
#pragma once

#include "base/common.h"

struct report_thread;

/* Whose last words a crash's message is. */
enum crash_cause {
    CAUSE_SIGNAL, /* There are none. */
    CAUSE_JVM_ERROR,
    CAUSE_JVM_NATIVE_MEMORY,
    CAUSE_JAVA_OUT_OF_MEMORY, /* -XX:+CrashOnOutOfMemoryError */
    CAUSE_LIBC,
    CAUSE_CXX_EXCEPTION,
};

/* What a register points to, in words that do not give its value away. */
struct crash_register {
    const char *name, *description;
    uint64_t value; /* The process's own data. */
    bool withheld;  /* A small core has a filler in its place. */
};

/* A CompileTask. */
struct crash_compilation {
    const char *method, *signature; /* NULL if the thread was compiling nothing. */
    uint32_t id, level;
    int32_t osr_bci; /* Negative unless it is compiled for on-stack replacement. */
};

struct crash_event {
    double uptime;    /* In seconds. */
    const char *text; /* May have several lines. */
};

/* One of the JVM's EventLogs, oldest first. */
struct crash_event_log {
    const char *name;
    struct crash_event *events;
    size_t count;
};

struct report_crash {
    const struct report_thread *thread; /* NULL if the process did not crash. */
    int32_t signal, code; /* The first fault, not the abort that a handler made of it. 0: none. */
    bool first_signal_unknown; /* `signal` may be a handler's answer to an earlier one. */
    bool has_address;
    uint64_t address;
    size_t frame;       /* Index of the frame at fault. */
    bool frame_unknown; /* That is only where the frames begin, among which it must be. */
    bool stack_overflow;

    /* The signal came from outside the thread that took it, so `thread` is NULL. */
    bool was_sent;
    int32_t sender_pid; /* 0 for the kernel, and for a process outside the pid namespace. */

    enum crash_cause cause;
    const char *message;
    const char *file; /* In the JVM's source, without its folder. */
    uint32_t line;
    const char *exception_type; /* With CAUSE_CXX_EXCEPTION. */
    const char *java_exception; /* Pending in the thread, as Throwable.toString words it. */
    struct crash_compilation compiling;

    /* Only where the CPU raised the signal: */
    uint64_t pc;
    const char *instruction; /* What `pc` points to. */
    const char *stub;        /* The StubRoutine that holds it. */
    const char *mapped_file; /* Behind the address of a SIGBUS. */
    uint64_t mapped_offset;
    struct crash_register *registers;
    size_t register_count, register_size;

    bool events_sought;
    struct crash_event_log *logs;
    size_t log_count;
};
