/* Compression into zstd's seekable format, which plain `zstd -d` reads too. */
#pragma once

#include "io/content.h"
#include "io/progress.h"
#include "io/sink.h"

/* A content that is a file is used up: its space is given back as the work goes on. */
bool output_zstd(struct sink *sink, const struct content *content, unsigned workers,
                 const struct progress *progress, struct error *error);
