/* Tar archives, with holes kept as holes. */
#pragma once

#include "output/content.h"
#include "output/progress.h"
#include "output/sink.h"

/* `progress` may be NULL. */
bool output_tar(struct sink *sink, const struct content *members, size_t count,
                const struct progress *progress, struct error *error);
/* For a small archive. `label` names it in an error. */
bool output_tar_gzip(int fd, const char *label, const struct content *members, size_t count,
                     struct error *error);
