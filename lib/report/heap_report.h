/* What the heap analysis finds out about one process, as plain data for the renderers. The rules
 * for strings and unknown values are those of report.h. Sizes are bytes. */
#pragma once

#include "report/report.h"

/* The strongest way in which an object is held. Each tier is marked after those before it. */
enum tier {
    TIER_STRONG,
    TIER_STACK,  /* Only through a thread's frames, registers or JNI local references. */
    TIER_UNSURE, /* Only through a word of a stack that may be stale, so perhaps not at all. */
    TIER_SOFT,
    TIER_FINAL, /* It awaits finalization. */
    TIER_WEAK,
    TIER_PHANTOM,
    TIER_UNSURE_REFERENT, /* Only through a Reference that is unsure itself. */
    TIER_COUNT
};

static inline bool tier_is_unsure(enum tier tier)
{
    return tier == TIER_UNSURE || tier == TIER_UNSURE_REFERENT;
}

struct tally {
    uint64_t count, bytes;
};

static inline void tally_add(struct tally *sum, struct tally more)
{
    sum->count += more.count;
    sum->bytes += more.bytes;
}

static inline struct tally tally_without(struct tally whole, struct tally part)
{
    return (struct tally){whole.count - part.count, whole.bytes - part.bytes};
}

struct heap_class {
    const char *name; /* As Class.getName gives it. */
    uint64_t count, bytes, retained;
    struct tally unsure; /* A part of `count` and `bytes`, but not of `retained`. */
};

/* The process's own data, which is read only with --values. */
struct heap_value {
    const char *text; /* NULL if there is none. */
    bool is_string;   /* Otherwise it is a number, or an object with its fields. */
};

enum path_root {
    PATH_UNKNOWN,
    PATH_STATIC, /* The first step is a class that is never unloaded, and its static field. */
    PATH_FRAME,
    PATH_THREAD,
    PATH_JNI_GLOBAL,
    PATH_JNI_LOCAL,
    PATH_CLASS_LOADER, /* A class or a handle of a loader that is never unloaded. */
    PATH_VM,
};

/* An object, and the reference in it that leads to the next step. */
struct path_step {
    const char *class_name; /* For a java.lang.Class, the class that it stands for. */
    /* A field, "[7]", or in angle brackets a link that the JVM keeps. NULL in the last step. */
    const char *field;
    struct heap_value key; /* Of a map's entry. */
    uint32_t count;        /* How many such steps follow each other, as in a linked list. */
    bool is_class, is_static;
};

struct heap_path {
    enum path_root root;
    const char *thread;        /* The name of the thread that has the root. */
    bool is_virtual;           /* That thread is, and the frame is in the heap. */
    struct source_frame frame; /* That has it; its function may be unknown. */
    struct path_step *steps;
    size_t step_count;
};

enum holder_kind {
    HELD_BY_OBJECT,
    HELD_BY_GROUP,   /* Objects of one class, which no single object holds. */
    HELD_BY_LOADERS, /* Class loaders that have each defined the same class. */
};

enum { MAX_PILES = 3, MAX_SAMPLES = 5 };

/* Something that retains much. Of several objects, the path leads to one, or through it to the
 * collection that fills it. The address is that of the path's end. */
struct heap_holder {
    enum holder_kind kind;
    const char *class_name;
    const char *repeated_class; /* That each of the loaders has defined. */
    uint64_t count, address, retained;
    struct heap_path path;
    bool is_unsure;                     /* The path's root may be stale. */
    struct heap_class piles[MAX_PILES]; /* What it has many of; without shallow sizes. */
    size_t pile_count;
    struct heap_value samples[MAX_SAMPLES]; /* Keys, or else strings and what piles up. */
    size_t sample_count;
    bool samples_are_keys;
};

typedef VEC(struct heap_holder) heap_holder_list;

/* A part of the dominator tree, in which siblings of one class are merged. */
struct heap_block {
    const char *class_name;
    bool is_class;
    uint32_t parent; /* An earlier block. The first stands for the whole heap. */
    uint64_t count, retained;
};

struct heap_report {
    struct arena arena;
    struct process_identity process;
    struct report_jvm jvm;
    struct diagnostics diagnostics;

    /* A full collection was moving objects. Nothing below is known. */
    bool in_full_collection;
    /* References led nowhere, or roots are missing. Counts are too low, and nothing is a suspect.
     */
    bool is_damaged;
    bool has_retained; /* False for a histogram, which has no holders either. */

    struct tally live;   /* Over all tiers. */
    struct tally unsure; /* The part of that which a report must not call live. */
    struct tally tiers[TIER_COUNT];
    /* From TIER_SOFT on, the referents that retain most. Without shallow sizes. */
    struct heap_class most_of_tier[TIER_COUNT];
    /* Each of these has the largest first. */
    VEC(struct heap_class) classes;
    heap_holder_list suspects;
    heap_holder_list holders;      /* Others, which are no cause for suspicion. */
    VEC(struct heap_block) blocks; /* Only on request. */
};

/* A zeroed report is an empty one. */
void heap_report_free(struct heap_report *report);

struct class_growth {
    const char *name;
    int64_t count, bytes;
};

struct holder_growth {
    const struct heap_holder *holder; /* In the later report. */
    /* The same path in the earlier report. NULL if it retained too little to be listed there. */
    const struct heap_holder *earlier;
    int64_t retained;
};

/* What changed between two reports of one process. Each list has the greatest growth first. */
struct heap_growth {
    const struct heap_report *earlier;
    int64_t objects, bytes;
    VEC(struct class_growth) classes;  /* All that changed. */
    VEC(struct holder_growth) holders; /* Those that grew by a hundredth of the live heap. */
};

/* Both reports must outlive the result. */
void heap_growth_find(const struct heap_report *earlier, const struct heap_report *later,
                      struct heap_growth *out);
void heap_growth_free(struct heap_growth *growth);
