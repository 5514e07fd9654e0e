/* A footprint as the text that a sidecar stores. doc/internals/formats.md describes it. */
#pragma once

#include "base/cursor.h"
#include "base/footprint.h"

/* Appends the text. */
void footprint_encode(const struct footprint *footprint, byte_buffer *out);
/* Skips the lines that it does not know. The caller frees `out->resident`. */
void footprint_decode(struct span text, struct footprint *out);
