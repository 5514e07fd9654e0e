/* A full core that is one instant, with a pause that has little to write.
 *
 * Resident pages are copied while the process runs, and a digest of each is kept. In the pause each
 * is read again, and kept only if it has changed. The rest is done after the process has resumed.
 */
#pragma once

#include "capture/full/store.h"
#include "capture/write/options.h"
#include "hotspot/vm/tables.h"

/* `target` is from `target_open_process`; its threads, mappings and capture note become those of
 * the pause, and its diagnostics get any warning. `tables` is NULL without a JVM. `store` is empty,
 * and so is `sidecar`, which gets the contents of that file.
 */
bool capture_full_core(struct target *target, const struct vm_tables *tables,
                       const struct capture_options *options, struct store *store,
                       byte_buffer *sidecar, struct error *error);
