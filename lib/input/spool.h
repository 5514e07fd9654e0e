/* A temporary file for unpacked bytes. It has no name, so nothing is ever left behind, and zeros
 * take no room in it. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

struct spool {
    int fd;
    uint64_t unchecked; /* Bytes written since the free space was last looked at. */
};

/* In the first temporary folder that takes it, or else in memory. The caller closes `fd`. */
bool spool_open(struct spool *spool, struct error *error);
/* It fails before the disk is full. */
bool spool_write(struct spool *spool, uint64_t offset, struct span bytes, struct error *error);
/* Sets its length, within the limit on the size of files. */
bool spool_resize(struct spool *spool, uint64_t size, struct error *error);
