/* A core that holds only some bytes: of a snapshot, or of a pack. */
#pragma once

#include "base/ranges.h"
#include "process/target.h"

/* Appends a core with the bytes of `kept`, and with the headers that identify the modules. Those
 * headers and `for_debuggers` become segments. The rest can be millions of pieces of a few bytes,
 * which would choke a debugger, so it goes in a note. Both sets are normalized. */
void small_core_build(const struct target *target, const range_set *kept,
                      const range_set *for_debuggers, byte_buffer *out);
