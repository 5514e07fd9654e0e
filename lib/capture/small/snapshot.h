/* One instant of a running process: its registers, its live stacks and the bytes that a report
 * needs, taken in one brief pause and held in our memory. */
#pragma once

#include "base/ranges.h"
#include "capture/small/budget.h"
#include "capture/small/sieve.h"
#include "capture/write/corefile.h"
#include "hotspot/vm/tables.h"
#include "io/content.h"
#include "proc/proc.h"

struct snapshot_options {
    uint32_t max_pause_ms; /* 0 for the default. */
    int32_t max_wait_ms;   /* For a full collection to end, as `pause_begin` takes it. */
    int32_t watch_ms;      /* As `observe_busy_threads` takes it. */
    struct target *dying; /* From `target_open_dying`, to take over in place of the pid; or NULL. */
    bool ignore_dontdump;
    bool for_report; /* The caller will walk it, so there must be memory for the frames too. It
                        cannot become a --stacks core. */
    bool for_pack;   /* And for a whole small core. */
    /* NULL, or the target also gets what `stacks_analyse_with_values` reads; `kept` does not. */
    const struct view_filter *values_of;
    const pid_list *parents; /* For `proc_count_children`. */
};

struct snapshot {
    struct target *target; /* Frozen: walk it like a core. Its diagnostics say what is missing. */
    struct vm_tables *tables; /* NULL without a JVM. */
    range_set stacks;         /* The live parts. */
    struct byte_set kept;     /* Those, and the bytes that the decoder reads. Sorted. */
    struct sieve sieve;       /* Knows the references that the decoder found on the stacks. */
    struct budget budget;
    struct trail *trail; /* NULL unless there are many virtual threads, and after the pause. */
    uint64_t pause_ns;
    const struct view_filter *values_of;
    bool skipped_threads; /* The pause followed a trail. */
    bool keeps_threads;   /* As in `struct survey`. */

    /* For `snapshot_core`. */
    range_set withheld;
    struct withholding withholding;
    struct core_stream core;
};

/* The process is running again when this returns. On failure there is nothing to free. */
bool snapshot_take(int32_t pid, const struct snapshot_options *options, struct snapshot *out,
                   struct error *error);
/* After the last walk: makes room for rendering. The target's memory may be unreadable from now on.
 * A zeroed snapshot is allowed. */
void snapshot_release_memory(struct snapshot *snapshot);
void snapshot_free(struct snapshot *snapshot);

/* The two files of a stacks-only capture. The core can be had once, and is read from the snapshot,
 * which must not move. Only `with_data` does it have those words of the stacks and the general
 * registers that do not pass the sieve. */
struct content snapshot_core(struct snapshot *snapshot, bool with_data);
void snapshot_sidecar(const struct snapshot *snapshot, byte_buffer *out);
