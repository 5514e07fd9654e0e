/* What only the kernel knows of a process: which pages are resident, what it has open, and its
 * limits. It holds counts and addresses, and none of the process's own data. */
#pragma once

#include "base/ranges.h"

/* Each with its name in a sidecar and in JSON, by which later releases find it. Sizes are bytes. */
#define FOOTPRINT_FIGURES(X)                                                                       \
    X(RSS, "rss")                                                                                  \
    X(RSS_PEAK, "rss_peak")                                                                        \
    X(SWAP, "swap")                                                                                \
    X(HUGE_PAGES, "hugetlb")                                                                       \
    X(PAGE_TABLES, "page_tables")                                                                  \
    X(ADDRESS_SPACE, "address_space")                                                              \
    X(ADDRESS_SPACE_LIMIT, "address_space_limit")                                                  \
    X(MAPPING_LIMIT, "mapping_limit")                                                              \
    X(USER_THREAD_LIMIT, "user_thread_limit")                                                      \
    X(CGROUP_LIMIT, "cgroup_limit")                                                                \
    X(CGROUP_USED, "cgroup_used")                                                                  \
    X(CGROUP_CACHE, "cgroup_cache")                                                                \
    X(CGROUP_KILLS, "cgroup_oom_kills")                                                            \
    X(CGROUP_MILLICPUS, "cgroup_millicpus")                                                        \
    X(CGROUP_THREADS, "cgroup_threads")                                                            \
    X(CGROUP_THREAD_LIMIT, "cgroup_thread_limit")                                                  \
    X(DESCRIPTOR_LIMIT, "descriptor_limit")                                                        \
    X(DESCRIPTORS, "descriptors")                                                                  \
    X(FILES, "files")                                                                              \
    X(DELETED_FILES, "deleted_files")                                                              \
    X(DEVICES, "devices")                                                                          \
    X(PIPES, "pipes")                                                                              \
    X(EPOLLS, "epoll_sets")                                                                        \
    X(EVENTS, "eventfds")                                                                          \
    X(TCP_LISTENING, "tcp_listening")                                                              \
    X(TCP_ESTABLISHED, "tcp_established")                                                          \
    X(TCP_CLOSE_WAIT, "tcp_close_wait")                                                            \
    X(TCP_OTHER, "tcp_other")                                                                      \
    X(UDP_SOCKETS, "udp_sockets")                                                                  \
    X(UNIX_SOCKETS, "unix_sockets")                                                                \
    X(OTHER_SOCKETS, "other_sockets")                                                              \
    X(OTHER_DESCRIPTORS, "other_descriptors")

enum figure {
#define FIGURE_ID(id, name) FIGURE_##id,
    FOOTPRINT_FIGURES(FIGURE_ID)
#undef FIGURE_ID
        FIGURE_COUNT,
    /* The kinds of descriptors are the last figures. */
    FIRST_DESCRIPTOR_KIND = FIGURE_FILES
};

static inline const char *figure_name(enum figure figure)
{
#define FIGURE_NAME(id, name) name,
    static const char *const NAMES[] = {FOOTPRINT_FIGURES(FIGURE_NAME)};
#undef FIGURE_NAME
    return NAMES[figure];
}

/* A figure that is unknown is 0, and so is a limit that is not set. */
struct figures {
    uint64_t values[FIGURE_COUNT];
    bool known[FIGURE_COUNT];
};

static inline void figures_set(struct figures *figures, enum figure figure, uint64_t value)
{
    figures->values[figure] = value;
    figures->known[figure] = true;
}

/* Zeroed, it says that nothing is known. */
struct footprint {
    struct figures figures;
    range_set resident;   /* Normalized. Empty if it is unknown. */
    uint64_t break_start; /* Of the mapping [heap], which no core names; or 0. */
};
