/* A running process as a target. Opening it stops nothing, and reading it faults nothing in. */
#pragma once

#include "target/target.h"

#include <sys/types.h>

/* Its threads have ids, names and kernel stacks, but no registers. Release it with `target_close`.
 * NULL on failure. */
struct target *target_open_process(pid_t pid, const struct target_options *options,
                                   struct error *error);
