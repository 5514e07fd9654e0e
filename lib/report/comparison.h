/* What several captures of one process say together: which threads are stuck, spinning or moving,
 * and whether a pool's queue grows. */
#pragma once

#include "base/addrmap.h"
#include "base/error.h"
#include "report/view.h"

/* One capture. */
struct moment {
    struct report report;
    const char *label;    /* Its file, for messages. */
    uint64_t start_ticks; /* As in `struct process_activity`; 0 if unknown. */
    uint64_t boot_ns;
    uint64_t layout[3]; /* Addresses that the kernel chose at random when the program began. */
    size_t number;      /* Its place among the inputs. */
};

typedef VEC(struct moment *) moment_list;

/* The most telling first. */
enum verdict {
    VERDICT_SPINNING,
    VERDICT_STUCK,
    VERDICT_UNKNOWN, /* At the same place and not idle, but nothing tells if it ran in between. */
    VERDICT_MOVING,
    VERDICT_STARTED,
    VERDICT_ENDED,
    VERDICT_IDLE,
    VERDICT_COUNT
};

/* Its name in JSON; NULL for VERDICT_UNKNOWN. */
const char *verdict_name(enum verdict verdict);

struct thread_history {
    const struct report_thread *first, *last; /* In the first and last captures that have it. */
    enum verdict verdict;
    bool has_cpu;
    struct cpu_use use; /* Between the captures. */
    uint64_t runs;      /* How often it was given a CPU in that time. */

    /* Private: what held in every capture so far. */
    size_t seen, last_moment;
    bool selected, same_place, same_call, same_carrier, always_idle, always_running, ever_running;
    bool ever_rested, expects_wakeups, service, deadlocked;
    const struct report_thread *shallowest;
};

struct queue_history {
    const struct report_pool *pool; /* In the last capture. */
    const int64_t *lengths;         /* One for each capture. */
    bool grows;
};

struct comparison {
    moment_list moments;                  /* In time order. Borrowed. */
    uint64_t span_ns;                     /* From the first to the last; 0 if unknown. */
    VEC(struct thread_history *) threads; /* By verdict, and then the busiest first. */
    size_t counts[VERDICT_COUNT];
    VEC(struct queue_history) queues; /* Those whose length every capture has. */
    struct diagnostics diagnostics;

    struct addrmap by_last; /* Private. */
    struct arena arena;
};

/* Puts them in time order. Fails if they are of different processes. */
bool moments_order(moment_list *moments, struct error *error);

/* For two or more moments in time order, which must outlive the result. Fails if two are of one
 * instant. Only the filter's threads count. The result needs freeing either way. */
bool comparison_build(struct comparison *out, const moment_list *moments,
                      const struct view_filter *filter, struct error *error);
void comparison_free(struct comparison *comparison);

/* For a thread of the last capture; NULL if the filter left it out. */
const struct thread_history *comparison_find(const struct comparison *comparison,
                                             const struct report_thread *thread);

static inline const struct report *comparison_last(const struct comparison *comparison)
{
    return &comparison->moments.items[comparison->moments.count - 1]->report;
}
