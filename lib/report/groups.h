/* Threads sorted by how much they matter, and those with equal stacks put together. */
#pragma once

#include "report/view.h"
#include "report/wait_graph.h"

/* What a thread is doing, the most telling first. */
enum role {
    ROLE_CRASHED,
    ROLE_DEADLOCKED,
    ROLE_HOLDS_UP_SAFEPOINT,
    ROLE_LEFT_ATTACHED,
    ROLE_RUNNING,
    ROLE_BLOCKED,
    ROLE_IN_SYSTEM_CALL,
    ROLE_WAITING,
    ROLE_IDLE,         /* A worker, selector or acceptor that waits for new work. */
    ROLE_IDLE_SERVICE, /* One of the JVM's own threads, with nothing to do. */
    ROLE_COUNT
};

const char *role_name(enum role role);
/* The role that the thread's own state gives it, whatever locks it holds or wants. */
enum role thread_activity(const struct report_thread *thread);

struct group {
    view_thread_list members;
    enum role role;
    bool holds_wanted_lock;
    bool waits_differ;         /* Its members wait for one lock, at different places in the JVM. */
    bool kernel_stacks_differ; /* Or some are unknown. The group then shows none. */
    uint32_t number;           /* Its place among the groups in the report's own order. */
};

struct groups {
    VEC(struct group) list;
    size_t role_counts[ROLE_COUNT]; /* Of threads. */
};

/* Of the view's selected threads. Without `merge` each is a group of its own. */
void groups_build(struct groups *groups, const struct report *report, const struct view *view,
                  const struct wait_graph *graph, bool merge);
void groups_free(struct groups *groups);

/* A member's stack, less the innermost frames in which the members differ. */
struct view_thread group_common_stack(const struct group *group, size_t member);
