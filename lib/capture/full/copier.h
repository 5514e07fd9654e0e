/* Brings the core up to date with runs of pages, on several threads. It reads every page, and
 * writes those whose digest differs from that of what the file holds. */
#pragma once

#include "base/common.h"
#include "base/digest.h"
#include "base/vec.h"
#include "capture/full/layout.h"
#include "capture/full/store.h"
#include "io/progress.h"
#include "ptrace/freeze.h"

enum { COPIER_WORKER_MEMORY = 1024 * 1024 };

struct copier {
    const struct proc *proc;
    const struct layout *layout;
    struct store *store;
    struct digester digester;
    uint8_t *buffers;
};

/* All members may be left zero. */
struct pass {
    bool dry;                    /* Only count. */
    const struct freeze *freeze; /* Write patches, and give up when it no longer holds. */
    const struct progress *progress;

    uint64_t changed; /* Out: bytes. */
    range_set failed; /* Out: the keys that were not read, normalized. The caller frees it. */
};

/* The arguments must outlive it. */
void copier_init(struct copier *copier, const struct proc *proc, const struct layout *layout,
                 struct store *store);
void copier_free(struct copier *copier);

/* The runs must have places in the layout. It ends early if the store fails. */
void copier_run(const struct copier *copier, const run_list *runs, struct pass *pass);
