/* Brings the core up to date with runs of pages, on several threads. It reads every page, and
 * writes those whose digest differs from that of what the file holds. */
#pragma once

#include "capture/full/digest.h"
#include "capture/full/layout.h"
#include "capture/full/patches.h"
#include "io/progress.h"
#include "ptrace/freeze.h"

struct copier {
    const struct proc *proc;
    const struct layout *layout;
    struct sink *sink;
    struct digester digester;
    unsigned workers;
    uint8_t *buffers;
};

/* All members may be left zero. */
struct pass {
    bool dry;                    /* Only count. */
    const struct freeze *freeze; /* Give up when it no longer holds. */
    struct patches *patches;     /* Where changed pages go while it has room. */
    const struct progress *progress;

    uint64_t changed; /* Out: bytes. */
    range_set failed; /* Out: the keys that were not read, normalized. The caller frees it. */
};

void copier_init(struct copier *copier, const struct proc *proc, const struct layout *layout,
                 struct sink *sink, unsigned workers);
void copier_free(struct copier *copier);

/* The runs must have places in the layout. It ends early if the sink fails. */
void copier_run(const struct copier *copier, const run_list *runs, struct pass *pass);
