/* Names from a module, as a report shows them. */
#pragma once

#include "base/arena.h"

/* Zeroed at first. */
struct demangler {
    bool has_timed_out; /* Then it leaves the names that could do so again as they are. */
};

/* A C++ or Rust name as its programmer wrote it, or as it is if that is too long. Any name loses
 * its symbol version, and is cut as below. */
const char *demangle_name(struct demangler *demangler, struct arena *arena, const char *name);

/* A copy, which ends in "…" if it had to be cut. */
const char *copy_name(struct arena *arena, const char *name);
