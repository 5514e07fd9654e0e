/* Opening, reading and mapping plain files. */
#pragma once

#include "base/cursor.h"

#include <sys/stat.h>

/* Opens a path that came from untrusted data. It never opens a FIFO or a device: for anything but
 * a regular file with contents it returns -1 with errno EINVAL. */
int file_open_regular(const char *path, struct stat *status);
/* 0 for a pipe. */
uint64_t file_size(int fd);
/* As pread, but short only at the end of the file or after an error. */
size_t file_read_at(int fd, uint64_t offset, void *out, size_t size);
/* The whole file, read-only; empty on failure. */
struct span file_map(int fd);
/* An empty span is allowed. */
void file_unmap(struct span bytes);

/* Where temporary files go, best first: $TMPDIR if it is set, /var/tmp (since /tmp is often in
 * memory), /tmp and the current folder. NULL after the last. */
const char *file_temporary_folder(size_t choice);
