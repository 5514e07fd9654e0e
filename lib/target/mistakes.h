/* Names the files that people hand over in place of a core. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

/* Whether the bytes start a core of a supported CPU. If not, `why` says what they are and what to
 * do, as the rest of a sentence that starts with the file's name. */
bool is_supported_core(struct span start, struct error *why);
