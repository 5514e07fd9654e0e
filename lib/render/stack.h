/* A stack as text, with recursion folded and lock lines under their frames. */
#pragma once

#include "render/printer.h"

/* Prints frames `first` to `end` of threads whose stacks read alike, in at most `lines` lines.
 * Returns the index of the first frame that did not fit. */
size_t print_frames(const struct printer *printer, const struct view_thread *const *threads,
                    size_t thread_count, size_t first, size_t end, size_t lines);
