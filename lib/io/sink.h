/* Writing a large file without using up the memory that we may share with the target: dirty page
 * cache is charged to our cgroup, and on tmpfs it stays charged. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

#include <pthread.h>

struct sink {
    int fd;
    const char *label; /* Names it in an error. */
    bool in_memory, on_ext4;
    uint64_t headroom;
    pthread_mutex_t lock;
    uint64_t unsettled;  /* Bytes written since memory was last given back, or checked. */
    _Atomic int failure; /* The first errno. */
};

/* `headroom` is the memory that is left to us. A sink needs no clean-up. */
void sink_init(struct sink *sink, int fd, const char *label, uint64_t headroom);

/* Whether a file of that length, with that much data in it, will fit. If not, says how much it
 * needs. */
bool sink_has_room(const struct sink *sink, uint64_t length, uint64_t data, struct error *error);

/* Safe on several threads. After one failure, every call fails. */
bool sink_write_at(struct sink *sink, struct span bytes, uint64_t offset);
/* Comes before a first write to that place, to make it quicker. */
void sink_prepare(const struct sink *sink, uint64_t offset, size_t size);
/* At the descriptor's position; for a pipe too. */
bool sink_append(struct sink *sink, struct span bytes);
/* Where memory is short, gives the page cache back now. For one thread alone. */
void sink_make_way(struct sink *sink);
/* Makes the file that long. */
bool sink_extend(struct sink *sink, uint64_t length);

/* Records errno as a failure, and returns false. */
bool sink_fail(struct sink *sink);
/* False, with the cause, if anything has failed. */
bool sink_check(const struct sink *sink, struct error *error);
