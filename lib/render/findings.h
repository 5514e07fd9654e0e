/* What is wrong with a process, as one ordered list. It gives the header's line "Found", the
 * sections of the first screen and the page, and the JSON member `findings`. */
#pragma once

#include "render/writer.h"
#include "report/view.h"

struct printer;

/* In the order in which they are told: a cause comes before what it may explain. */
enum finding_kind {
    FINDING_CRASH,
    FINDING_SIGNAL,
    FINDING_OUT_OF_MEMORY,
    FINDING_GC,
    FINDING_DEADLOCK,
    FINDING_STARVATION,
    FINDING_EXIT,
    FINDING_SAFEPOINT,
    FINDING_CPU,
    FINDING_IO,
    FINDING_CONTENTION,
};

/* Its name in JSON. */
const char *finding_kind_name(enum finding_kind kind);

struct finding {
    enum finding_kind kind;
    bool severe;
    /* Its words in the line "Found". If `counted` they are a noun, and the findings in a row that
     * have the same one are told together: "2 deadlocks". */
    const char *label;
    bool counted;
    VEC(const struct report_thread *) threads; /* A culprit before its victims. */
    const void *data;                          /* For the two functions. */
    /* Writes one sentence, and does not end the line. */
    void (*put_text)(const struct printer *printer, const struct finding *finding);
    /* Prints, in about `lines` lines, the `count` selected findings in a row that have this same
     * function. NULL prints nothing. */
    void (*print)(const struct printer *printer, const struct finding *findings, size_t count,
                  size_t lines);
};

/* Each file of render/findings has one of these, which calls `findings_add`. */
#define FINDER(name) void name(struct printer *printer);
#include "render/findings/finders.def"
#undef FINDER

/* Runs every finder. The printer's view and graph of waits must be built. */
void findings_collect(struct printer *printer);
/* Inserts it after the others of its kind, and takes over its `threads`. */
void findings_add(struct printer *printer, struct finding finding);
/* Whether a finder that ran earlier has added one of this kind. */
bool findings_have(const struct printer *printer, enum finding_kind kind);
void findings_free(struct printer *printer);
/* Whether it is about the whole JVM, or about a thread that the filter selects. */
bool finding_is_selected(const struct printer *printer, const struct finding *finding);

/* The line "Found". */
void print_verdict(const struct printer *printer);
/* The sections. `lines` is their room on the first screen. */
void print_findings(const struct printer *printer, size_t lines);

/* Starts a section with the line "KIND: text". `end_section` ends it. */
void begin_finding(const struct printer *printer, const struct finding *finding);
/* "... 3 more threads in the list of threads"; nothing for a count of 0. */
void print_omission(struct writer *out, size_t count, const char *noun);
/* The frame that best says where a thread is, or NULL if it has none. */
const struct view_frame *whereabouts(const struct printer *printer,
                                     const struct report_thread *thread);
/* That frame as a line "at ...". */
void print_whereabouts(const struct printer *printer, const struct report_thread *thread);
