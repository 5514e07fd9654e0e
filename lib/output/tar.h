/* Tar archives, with holes kept as holes. */
#pragma once

#include "base/error.h"
#include "output/content.h"
#include "output/progress.h"

/* Writes to any descriptor, a pipe too. `label` names it in an error; `progress` may be NULL. */
bool output_tar(int fd, const char *label, const struct content *members, size_t count,
                const struct progress *progress, struct error *error);
bool output_tar_gzip(int fd, const char *label, const struct content *members, size_t count,
                     struct error *error);
