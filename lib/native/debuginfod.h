/* The only use of the network. The client library is loaded only when --debuginfod needs it. */
#pragma once

#include "native/library.h"

enum fetched_kind { FETCH_EXECUTABLE, FETCH_DEBUG_FILE };

/* Opens `out` if downloads are allowed and a server has a file with that build id. */
bool debuginfod_fetch(struct library *library, enum fetched_kind kind, struct span build_id,
                      struct elf_image *out);
void debuginfod_close(struct debuginfod *debuginfod);
