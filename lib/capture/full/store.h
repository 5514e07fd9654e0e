/* Where the bytes of a full core go: a plain file or a compressed one, and during the pause a list
 * of patches, so that the pause need not wait for the disk. A failure stays in the sink.
 *
 * `worker` is below MAX_WORKERS, and is for one thread at a time. */
#pragma once

#include "io/compress.h"

struct patch {
    uint64_t file_offset;
    struct span bytes; /* Without `data` if it is in the log. */
    struct range in_log;
};

struct store {
    struct sink *sink;          /* The core, or the spool of a compressed one. */
    struct packed_file *packed; /* NULL for a plain core. */
    /* For a compressed core, the patches that the buffer has no room for. To put them in their
     * frames at once would take many times as long. */
    struct sink *log;
    unsigned workers;

    /* Private. */
    pthread_mutex_t lock;
    uint8_t *buffer;
    size_t capacity, used;
    uint64_t log_size;
    VEC(struct patch) patches;
    address_list rounds; /* How many patches there were at the end of each earlier round. */
};

/* Makes the core that long. No worker may be writing. */
void store_extend(struct store *store, uint64_t length);
/* Writes inside that length. The bytes may wait for that worker's next flush. */
void store_write(struct store *store, unsigned worker, struct span bytes, uint64_t offset);
void store_flush(struct store *store, unsigned worker);

/* Takes the memory for patches now, since page faults are slow. */
void store_prepare_patches(struct store *store, size_t capacity);
/* As `store_write`, as quickly as can be. Those of one round must not overlap. */
void store_patch(struct store *store, unsigned worker, struct span bytes, uint64_t offset);
/* The patches that follow replace those so far. */
void store_begin_round(struct store *store);
/* Writes all patches to their places. */
void store_apply_patches(struct store *store);
/* Gives up the memory for patches, and any that were not applied. */
void store_free_patches(struct store *store);
