/* A core that holds only some bytes: of a snapshot, or of a pack. */
#pragma once

#include "base/ranges.h"
#include "target/target.h"

/* Appends a core with the bytes of both normalized sets, and the headers that identify the modules.
 *
 * Those headers and `for_debuggers` become segments. The rest of `kept` can be millions of pieces
 * of a few bytes, which would choke a debugger, so they go into a note. */
void small_core_build(const struct target *target, const range_set *kept,
                      const range_set *for_debuggers, byte_buffer *out);
