/* Takes the files that a client wants out of gzip, bzip2, zstd, xz and lz4 streams and of tar and
 * zip archives, nested in any order. Everything is told by its contents: names are never used. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

#define MAX_UNPACKED_SIZE (1024 * GIB)

enum { MAX_UNPACKED_LAYERS = 4 };

struct unpack_client {
    /* From a file's first bytes, how much of it at most to unpack; 0 if it is not wanted as it is.
     */
    uint64_t (*measure)(void *self, struct span start);
    /* Takes a temporary file with the one that was measured last. */
    void (*take)(void *self, int fd);
    void *self;
};

struct unpack_result {
    const char *compression; /* The outermost; or NULL. */
    bool archived;
    bool too_deep;    /* Some file was left in its wrapping. */
    char damage[200]; /* Why the bytes ended early; or empty. What came before is unpacked. */
};

/* Whether a file that begins so is compressed, or an archive. */
bool unpack_recognizes(struct span start);
/* Reads from the descriptor, which may be a pipe. An error continues a sentence that starts with
 * the file's name. */
bool unpack(int fd, const struct unpack_client *client, struct unpack_result *out,
            struct error *error);
