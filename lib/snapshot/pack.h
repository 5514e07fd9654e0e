/* One attachment for a bug report: the text report, a core of only the bytes that the analysis
 * reads, and its sidecar, in a gzipped tar file. */
#pragma once

#include "hotspot/tables.h"
#include "native/native.h"

struct pack_input {
    const struct target *target; /* Walked once already, so that its modules are found. */
    const struct vm_tables *tables;
    const struct native_options *native;
    struct span report_text;
};

/* An existing file is replaced only if it is named like a pack.
 * On success `*contents` is a few lines that tell the user what the file holds; free it. */
bool pack_write(const char *path, const struct pack_input *input, char **contents,
                struct error *error);
