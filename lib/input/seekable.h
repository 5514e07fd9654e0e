/* A file in zstd's seekable format, as `snapcore -z` writes it. Only the frames that are read get
 * unpacked, so the Java heap mostly never is. */
#pragma once

#include "base/ranges.h"

struct seekable;

/* NULL if the file has no sound seek table. The descriptor stays the caller's, and must stay open.
 */
struct seekable *seekable_open(int fd, uint64_t length);
void seekable_close(struct seekable *file);

uint64_t seekable_size(const struct seekable *file);
/* Stops at a frame that is damaged. */
size_t seekable_read(struct seekable *file, uint64_t offset, void *out, size_t size);
/* Unpacks the frames of a range, and appends the parts of it that are not damaged. */
void seekable_unpack(struct seekable *file, struct range range, range_set *out);
/* The temporary file that has the unpacked frames at their offsets. */
int seekable_unpacked_fd(const struct seekable *file);
