/* C++ and Rust names. */
#pragma once

#include "base/arena.h"

/* The name as its programmer wrote it, without a symbol version; as it is if that is too long. */
const char *demangle_name(struct arena *arena, const char *name);
