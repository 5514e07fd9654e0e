/* A stored core as a target. */
#pragma once

#include "process/target.h"

/* Opens a core, compressed or not, or an archive of one, with its sidecar. "-" is standard input.
 * NULL on failure. */
struct target *target_open_core(const char *path, const struct target_options *options,
                                struct error *error);
