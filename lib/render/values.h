/* A Java frame's `this`, arguments and local variables, for --values. */
#pragma once

#include "base/source_frame.h"
#include "render/writer.h"

/* A line for each value that is known, and then the names of the others. */
void print_values(struct writer *out, const char *indent, const struct frame_values *values);

/* A JSON array. */
void put_values_json(struct writer *out, const struct frame_values *values);
