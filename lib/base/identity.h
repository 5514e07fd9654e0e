/* Which process an analysis is about, and which modules it had loaded. */
#pragma once

#include "base/vec.h"

struct process_identity {
    int32_t pid, host_pid, ppid;
    int32_t child_count; /* -1 if unknown. */
    const char *name, *arch;
    int64_t captured_at;  /* Seconds since the epoch. */
    uint32_t captured_ms; /* Past that second. */
};

static inline void process_captured_now(struct process_identity *process)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    process->captured_at = now.tv_sec;
    process->captured_ms = (uint32_t)((uint64_t)now.tv_nsec / NS_PER_MS);
}

struct module_summary {
    const char *path, *build_id;
    uint64_t start, end;
    const char *symbols; /* Where they came from, in one word; NULL if no frame needed them. */
    const char *detail;  /* For --explain: what was used, or where it was sought. */
    const char *remedy;
};

typedef VEC(struct module_summary) module_summary_list;
