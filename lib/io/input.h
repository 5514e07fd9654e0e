/* Random access to a file that may be huge, for millions of tiny reads.
 *
 * It keeps a small cache of blocks instead of mapping the file: memory stays bounded, nothing is
 * read ahead, and a file that shrinks gives a short read instead of SIGBUS. */
#pragma once

#include "base/ranges.h"
#include "io/file.h"

struct input;

/* Takes the descriptor of a regular file. */
struct input *input_open(int fd);
/* Closes the descriptor too. NULL is allowed. */
void input_close(struct input *input);
/* If the file is in zstd's seekable format, as `snapcore -z` writes it, reads give the unpacked
 * bytes from now on. Only the frames that are read get unpacked, so the Java heap mostly never is.
 */
bool input_use_seek_table(struct input *input);

/* The unpacked size, if the seek table is used. */
uint64_t input_size(const struct input *input);
/* Copies as many of the leading bytes as exist, and returns their number. */
size_t input_read(struct input *input, uint64_t offset, void *out, size_t size);

/* While the file is read from front to back, one block is kept. Fresh memory for each would cost
 * more than reading it. */
void input_set_sequential(struct input *input, bool is_sequential);

/* The whole file as `file_map` maps it. Only what `input_prepare` has given is valid. */
struct span input_map(const struct input *input);
/* Unpacks a range of the file if need be, and appends the parts of it that are sound. */
void input_prepare(struct input *input, struct range range, range_set *out);
/* Does that work for all of the sorted ranges at once, on several threads. */
void input_prepare_ahead(struct input *input, const range_set *ranges);
