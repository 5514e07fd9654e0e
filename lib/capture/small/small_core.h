/* A core that holds only some bytes: of a snapshot, or of a pack. */
#pragma once

#include "base/byte_set.h"
#include "process/target.h"

/* Appends a core with the bytes of `kept`, which is sorted, and with the headers that identify the
 * modules. Those headers become segments. The rest can be millions of pieces of a few bytes, which
 * would choke a debugger, so it goes in notes. False if the target no longer has all of `kept`. */
bool small_core_build(const struct target *target, const struct byte_set *kept, byte_buffer *out);
