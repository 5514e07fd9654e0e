/* Whether frames have the same values, so that they may be shown as one. */
#pragma once

#include "base/source_frame.h"

/* Either may be NULL. */
bool frame_values_equal(const struct frame_values *a, const struct frame_values *b);
/* Appends to a key for `intern_add` all that makes them differ. */
void frame_values_add_to_key(byte_buffer *key, const struct frame_values *values);
