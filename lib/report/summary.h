/* All threads in a few lines: one for those that do the same thing at the same place. */
#pragma once

#include "report/groups.h"
#include "report/idle.h"

/* How much a line deserves the reader's attention, the most first. */
enum summary_rank {
    RANK_FAULT,   /* Crashed, deadlocked and the like, or the owner of a contended lock. */
    RANK_AT_WORK, /* Running, or held up in the middle of some work. */
    RANK_RESTING, /* A few threads that sleep or wait, for all we know by design. */
    RANK_IDLE,
    RANK_IDLE_SERVICE,
};

struct summary_line {
    size_t count;
    const struct report_thread *first;
    /* The first `name_length` bytes of its name begin the name of every member. */
    size_t name_length;
    bool names_differ;
    const struct report_pool *pool; /* If all are workers of one. */
    enum summary_rank rank;
    enum role role;
    enum idleness idleness;
    const char *doing; /* The role's name, or a more exact word. */
    /* The innermost frame of the application, failing that of a library, failing that the most
     * telling one. NULL for idle threads, but for an application's own selector or acceptor. */
    const struct source_frame *frame;
    const struct source_frame *callee; /* The Java method that it called, or NULL. */
    uint32_t number;                   /* Private. */
};

typedef VEC(struct summary_line) summary_lines;

/* The lines for the threads of `groups`, in order of rank. The caller frees the list. */
summary_lines summary_build(const struct report *report, const struct groups *groups);
