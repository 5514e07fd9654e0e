/* One attachment for a bug report: the text report, a core of only what that report depends
 * on, and its sidecar, in a gzipped tar file. */
#pragma once

#include "hotspot/vm/tables.h"
#include "native/native.h"

struct pack_input {
    const struct target *target; /* Walked once already, so that its modules are found. */
    const struct vm_tables *tables;
    const struct native_options *native;
    struct span report_text;
};

/* Fails if a pack at `path` would replace anything but an earlier pack or an empty file, or would
 * replace `input`: the core's path, "-" for standard input, or NULL. */
bool pack_check_path(const char *path, const char *input, struct error *error);

/* `path` has passed that check.
 * On success `*contents` is a few lines that tell the user what the file holds; free it. */
bool pack_write(const char *path, const struct pack_input *input, char **contents,
                struct error *error);
