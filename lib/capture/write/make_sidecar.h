/* A sidecar from any target: a running process, or a core that is being packed. */
#pragma once

#include "base/byte_set.h"
#include "hotspot/vm/tables.h"

/* Without reading any module. Making the sidecar takes about twice this. */
uint64_t sidecar_guess_size(const struct target *target);

/* Appends the file's bytes. It reads the modules' files, so it belongs outside the pause. It cannot
 * fail: a module whose file cannot be read is rebuilt from memory, or else only named.
 *
 * `tables` is NULL without a JVM. `kept` is NULL for a full core. For a small one it is the bytes
 * that the core holds, sorted, and the sidecar then has only the modules and symbols that those
 * words or a register point into. */
void sidecar_of_target(const struct target *target, const struct vm_tables *tables,
                       const struct byte_set *kept, byte_buffer *out);
