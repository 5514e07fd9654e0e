/* Changed pages, kept in memory so that the pause need not wait for the disk. */
#pragma once

#include "base/vec.h"
#include "io/sink.h"

struct patch {
    struct span bytes;
    uint64_t file_offset;
};

/* Zeroed means that there is no room. */
struct patches {
    uint8_t *buffer;
    size_t capacity, used;
    VEC(struct patch) list;
    pthread_mutex_t lock;
};

/* Takes the memory now, since page faults are slow. */
void patches_init(struct patches *patches, size_t capacity);
/* False if there is no room. Safe on several threads. */
bool patches_add(struct patches *patches, struct span bytes, uint64_t file_offset);
void patches_write(const struct patches *patches, struct sink *sink);
void patches_free(struct patches *patches);
