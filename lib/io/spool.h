/* A temporary file for unpacked bytes. It has no name, so nothing is ever left behind, and zeros
 * take no room in it. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

struct spool {
    int fd;
    uint64_t packed_size; /* Of the input, which the owner sets. It limits a spool in memory. */
    uint64_t unchecked;   /* Bytes written since the free space was last looked at. */
};

/* In the first temporary folder that takes it, or else in memory. The caller closes `fd`. */
bool spool_open(struct spool *spool, struct error *error);
/* It fails before the disk is full, or a small input has filled memory. */
bool spool_write(struct spool *spool, uint64_t offset, struct span bytes, struct error *error);
/* Sets its length, within the limit on the size of files. */
bool spool_resize(struct spool *spool, uint64_t size, struct error *error);

/* What unpacking a file of that size may take. Any file gets 4 s of CPU time and 768 MiB, and one
 * of over 256 KiB gets more, at a rate above what the slowest decompressor needs for zeros. */
uint64_t spool_seconds_allowed(uint64_t packed_size);
uint64_t spool_memory_allowed(uint64_t packed_size);
