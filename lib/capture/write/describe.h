/* The sidecar of any target, with what its JVM says about itself. */
#pragma once

#include "base/ranges.h"
#include "hotspot/vm/tables.h"

/* Without reading any module. Making the sidecar takes about twice this. */
uint64_t sidecar_guess_size(const struct target *target);

/* Appends the file's bytes. `tables` is NULL without a JVM. `kept` is NULL for a full core; for a
 * small one it is the ranges that the core holds, and limits the sidecar to what they refer to. */
void sidecar_of_target(const struct target *target, const struct vm_tables *tables,
                       struct capture_id id, const range_set *kept, byte_buffer *out);
