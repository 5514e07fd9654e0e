/* What goes into an archive or a compressor: bytes in memory, or a sparse file. */
#pragma once

#include "base/cursor.h"
#include "base/ranges.h"

struct content {
    const char *name;  /* In an archive. */
    struct span bytes; /* Unless `in_file`. */
    bool in_file;
    int fd;
};

/* With its holes. */
uint64_t content_size(const struct content *content);
/* Appends the parts that are not holes. */
void content_extents(const struct content *content, range_set *out);
/* `buffer`, or the bytes in place; NULL with errno set. Safe on several threads. */
const uint8_t *content_read(const struct content *content, uint64_t offset, size_t size,
                            uint8_t *buffer);
