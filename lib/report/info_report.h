/* Where a process's memory went, and how its JVM is set up. Sizes are bytes. */
#pragma once

#include "base/footprint.h"
#include "base/heap_space.h"
#include "report/report.h"

enum memory_kind {
    MEMORY_JAVA_HEAP,
    MEMORY_METASPACE,
    MEMORY_CODE_CACHE,
    MEMORY_GC,
    MEMORY_STACKS,
    MEMORY_DIRECT,
    MEMORY_MALLOC,
    MEMORY_MALLOC_FREE,
    MEMORY_FILES,
    MEMORY_OTHER,
    MEMORY_KINDS
};

/* What a walk through glibc's chunks finds. */
struct malloc_census {
    uint64_t arenas;
    uint64_t free;      /* Resident, in free chunks. */
    uint64_t trimmable; /* The whole pages of that, which malloc_trim would release. */
    uint64_t unwalked;  /* Resident, behind a chunk that could not be read. It counts as in use. */
    /* The size of chunk that takes the most memory, and how many of them are in use. */
    uint64_t common_size, common_count;
};

struct memory_account {
    /* Else the core does not say what was resident, and the pages that hold data stand in. */
    bool is_recorded;
    uint64_t total; /* Of the kinds. No byte is in two of them. */
    uint64_t resident[MEMORY_KINDS];
    bool unknown[MEMORY_KINDS];
    /* Where each kind lies. Direct buffers and free chunks lie within MEMORY_MALLOC. */
    range_set ranges[MEMORY_KINDS];
    uint64_t repeated; /* What RSS has in excess, where ZGC maps a page several times. */
    uint64_t modules;  /* The part of MEMORY_FILES that is programs and libraries. */
    struct malloc_census malloc;
    const char *allocator; /* One other than glibc's that is loaded, or NULL. */
};

struct info_flag {
    const char *name;
    const char *value; /* As `jcmd VM.flags` prints it. NULL for a string that was not read. */
    const char *origin;
    bool is_default, is_chosen_by_jvm;
};

/* A system property, or a performance counter that is a text. */
struct info_text {
    const char *name, *value;
};

struct info_counter {
    const char *name;
    int64_t value;
};

struct info_collector {
    const char *name;
    uint64_t count, ms;
};

/* The class loaders of one class. */
struct info_loader {
    const char *class_name; /* NULL for the boot loader. */
    uint64_t count, classes;
};

/* A number that the JVM may not tell. */
struct info_number {
    bool known;
    uint64_t value;
};

struct info_report {
    struct arena arena;
    struct process_identity process;
    struct report_jvm jvm;
    struct diagnostics diagnostics;

    struct memory_account memory;
    struct figures figures;
    uint64_t threads, mappings;

    /* The rest is empty without a JVM. */
    uint64_t java_threads;
    heap_space_list spaces;
    VEC(struct info_collector) collectors;
    const char *last_gc_cause;
    struct info_number safepoints, safepoint_ms, safepoint_sync_ms;
    struct info_number classes, unloaded_classes; /* Without those of arrays. */
    VEC(struct info_loader) loaders;              /* Those with most classes first. */
    uint64_t metaspace_limit;                     /* 0 if there is none. */
    struct info_number code_used;
    uint64_t code_limit;
    struct info_number direct_bytes, direct_count, direct_limit;
    struct info_number netty_bytes; /* The buffers that Netty allocates past the JDK. */
    VEC(struct info_flag) flags;    /* Those that were set come first; then by name. */
    VEC(struct info_counter) counters;

    /* The process's own data, which is read only on request. */
    bool has_values;
    const char *command; /* The main class or jar, and its arguments. */
    string_list arguments;
    VEC(struct info_text) properties, counter_texts; /* By name. */
};

/* Leaves it empty. */
static inline void info_report_free(struct info_report *report)
{
    for (size_t kind = 0; kind < MEMORY_KINDS; kind++)
        VEC_FREE(&report->memory.ranges[kind]);
    VEC_FREE(&report->spaces);
    VEC_FREE(&report->collectors);
    VEC_FREE(&report->loaders);
    VEC_FREE(&report->flags);
    VEC_FREE(&report->counters);
    VEC_FREE(&report->arguments);
    VEC_FREE(&report->properties);
    VEC_FREE(&report->counter_texts);
    diagnostics_free(&report->diagnostics);
    arena_free(&report->arena);
    *report = (struct info_report){0};
}
