/* Names from a module, as a report shows them. */
#pragma once

#include "base/arena.h"
#include "base/sandbox.h"

enum { MAX_NAME = 4096 };

/* Zeroed at first. */
struct demangler {
    struct sandbox *sandbox; /* For names that could take long; the owner closes it. */
};

/* A C++ or Rust name as its programmer wrote it, or as it is if that is too long. Any name loses
 * its symbol version, and is cut as below. */
const char *demangle_name(struct demangler *demangler, struct arena *arena, const char *name);

/* A copy, which ends in "…" if it had to be cut. */
const char *copy_name(struct arena *arena, const char *name);
