/* A sidecar from any target: a running process, or a core that is being packed. */
#pragma once

#include "process/target.h"

struct sidecar_request {
    struct capture_id id;
    const char *jvm_name, *jvm_version; /* May be NULL. */
    struct span jvm_tables;             /* From `vm_tables_save`; or empty. */

    /* NULL for a full core. For a small one, the ranges that it holds and where to read them: the
     * sidecar then has only the modules and symbols that those words or a register point into. */
    const range_set *kept;
    const struct memory *kept_memory;
};

/* Appends the file's bytes. It takes the target's process facts, threads and modules, and reads the
 * modules' files, so it belongs outside the pause. It cannot fail: a module whose file cannot be
 * read is rebuilt from memory, or else only named. */
void target_make_sidecar(const struct target *target, const struct sidecar_request *request,
                         byte_buffer *out);
