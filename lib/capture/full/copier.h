/* Brings the core up to date with runs of pages, on several threads. It reads every page, and
 * writes those whose digest differs from that of what the file holds. */
#pragma once

#include "base/common.h"
#include "base/vec.h"
#include "capture/full/layout.h"
#include "io/progress.h"
#include "io/sink.h"
#include "ptrace/freeze.h"

enum { DIGEST_SECRET_SIZE = 192 };

/* Tells whether a page has changed, without keeping a copy of it. */
struct digester {
    uint8_t secret[DIGEST_SECRET_SIZE]; /* Random, so that no contents can be made to collide. */
    uint64_t of_zeros;
    size_t page_size;
};

struct patch {
    struct span bytes;
    uint64_t file_offset;
};

/* Changed pages, kept in memory so that the pause need not wait for the disk. Zeroed means that
 * there is no room. */
struct patches {
    uint8_t *buffer;
    size_t capacity, used;
    VEC(struct patch) list;
    pthread_mutex_t lock;
};

/* Takes the memory now, since page faults are slow. */
void patches_init(struct patches *patches, size_t capacity);
/* Writes them to their places in the core. */
void patches_write(const struct patches *patches, struct sink *sink);
void patches_free(struct patches *patches);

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

/* The arguments must outlive it. `workers` is the most threads that it may use. */
void copier_init(struct copier *copier, const struct proc *proc, const struct layout *layout,
                 struct sink *sink, unsigned workers);
void copier_free(struct copier *copier);

/* The runs must have places in the layout. It ends early if the sink fails. */
void copier_run(const struct copier *copier, const run_list *runs, struct pass *pass);
