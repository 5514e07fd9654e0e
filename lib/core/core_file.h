/* A stored core as a target. */
#pragma once

#include "process/target.h"

/* Opens a core, compressed or not, or an archive of one, with its sidecar. "-" is standard input.
 * NULL on failure. */
struct target *target_open_core(const char *path, const struct target_options *options,
                                struct error *error);

/* What an archive holds beside its first core, unpacked. Start from a zeroed one. */
struct core_archive {
    VEC(int) cores, sidecars; /* Descriptors. */
    size_t opened;
};

/* The first call is like `target_open_core`, but keeps the rest of an archive. Each later one opens
 * the next of `archive->cores`. With no `archive`, the rest is skipped with a warning. */
struct target *target_open_next_core(const char *path, const struct target_options *options,
                                     struct core_archive *archive, struct error *error);
void core_archive_free(struct core_archive *archive);
