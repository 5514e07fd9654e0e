/* A core that holds only some bytes: of a snapshot, or of a pack. */
#pragma once

#include "base/ranges.h"
#include "target/target.h"

/* Appends a core with the ranges of both sets, and the headers that identify the modules. */
void small_core_build(const struct target *target, const range_set *kept, const range_set *code,
                      byte_buffer *out);
