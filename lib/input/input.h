/* Random access to a file that may be huge, for millions of tiny reads.
 *
 * It keeps a small cache of blocks instead of mapping the file: memory stays bounded, nothing is
 * read ahead, and a file that shrinks gives a short read instead of SIGBUS. */
#pragma once

#include "base/cursor.h"

#include <sys/stat.h>

struct input;

/* Takes the descriptor of a regular file. */
struct input *input_open(int fd);
void input_close(struct input *input);
/* If the file is in zstd's seekable format, reads give the unpacked bytes from now on. */
bool input_use_seek_table(struct input *input);

uint64_t input_size(const struct input *input);
/* Copies as many of the leading bytes as exist, and returns their number. */
size_t input_read(struct input *input, uint64_t offset, void *out, size_t size);

/* Opens a path that came from untrusted data. It never opens a FIFO or a device: for anything but
 * a regular file with contents it returns -1 with errno EINVAL. */
int file_open_regular(const char *path, struct stat *status);
/* As pread, but short only at the end of the file or after an error. */
size_t file_read_at(int fd, uint64_t offset, void *out, size_t size);
/* The whole file, privately writable; empty on failure. */
struct span file_map(int fd);
void file_unmap(struct span bytes);
