/* What goes into an archive or a file: bytes in memory, a sparse file, or a stream. */
#pragma once

#include "base/cursor.h"
#include "base/ranges.h"

struct content {
    const char *name;  /* In an archive. */
    struct span bytes; /* Unless `in_file`. */
    bool in_file;
    int fd;
    /* If `read` is set, it gives the next bytes, and the content can only be read in order. */
    struct {
        bool (*read)(void *source, uint8_t *out, size_t size);
        void *source;
        uint64_t size;
        bool from_memory; /* Any other gives back its spool's space as it is read. */
    } stream;
};

/* With its holes. */
uint64_t content_size(const struct content *content);
/* Appends the parts that are not holes. */
void content_extents(const struct content *content, range_set *out);
/* `buffer`, or the bytes in place; NULL with errno set. */
const uint8_t *content_read(const struct content *content, uint64_t offset, size_t size,
                            uint8_t *buffer);
