/* A core that holds only some bytes: of a snapshot, or of a pack. */
#pragma once

#include "base/ranges.h"
#include "process/target.h"

/* Each set is normalized. */
struct small_core {
    /* Can be millions of pieces of a few bytes, which would choke a debugger, so they go in a note.
     */
    const range_set *kept;
    range_set for_debuggers; /* These become segments. */
};

/* Appends a core with those bytes, and with the headers that identify the modules. */
void small_core_build(const struct target *target, const struct small_core *contents,
                      byte_buffer *out);
