/* Tar archives, with holes kept as holes. */
#pragma once

#include "io/content.h"
#include "io/progress.h"
#include "io/sink.h"

/* Writes the members, in order and with mode 0600. `progress` may be NULL. If `more_follow`, the
 * archive is left without its end, for another call to continue. */
bool output_tar(struct sink *sink, const struct content *members, size_t count, bool more_follow,
                const struct progress *progress, struct error *error);
/* Appends a plain ustar file, whose first bytes are the name of its first member. The members are
 * in memory, with short ASCII names, so only a lack of memory can fail it: that ends the program.
 */
void output_ustar(byte_buffer *out, const struct content *members, size_t count, int64_t modified);
