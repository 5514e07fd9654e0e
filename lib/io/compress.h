/* A file that can be written at any offset, and is kept compressed all the while. In the end it is
 * in zstd's seekable format, which plain `zstd -d` reads too.
 *
 * Each frame has a place of its own in a sparse scratch file, the spool, so that it can be
 * replaced. A failure stays in the spool's sink. */
#pragma once

#include "base/error.h"
#include "io/content.h"
#include "io/sink.h"

enum { PACKED_FRAME_SIZE = 1024 * 1024 };

/* What each writer takes of memory, at most. */
#define PACKED_WRITER_MEMORY (5 * MIB)

struct packed_file;

/* Empty. The spool is an empty file, and must outlive it. */
struct packed_file *packed_open(struct sink *spool);
/* NULL is allowed. */
void packed_close(struct packed_file *file);

/* Makes it that long, with zeros. No writer may be at work. */
void packed_extend(struct packed_file *file, uint64_t length);
/* Writes inside that length. `index`, below MAX_WORKERS, names a writer for one thread at a time.
 * The bytes wait for the writer's next flush, or until it turns to another frame. */
void packed_write(struct packed_file *file, unsigned index, struct span bytes, uint64_t offset);
void packed_flush(struct packed_file *file, unsigned index);

/* Compresses at most a frame's worth by itself, as fast as zstd can. The result holds until the
 * writer's next call. */
struct span packed_squeeze(struct packed_file *file, unsigned index, struct span bytes);
/* As `packed_write`, of such a result, which is in a file. */
void packed_write_squeezed(struct packed_file *file, unsigned index, int fd, struct range stored,
                           uint64_t offset);

/* The compressed bytes, once all writers are flushed. They can be read once, in order, and the
 * spool's space is given back as that goes on. */
struct content packed_finish(struct packed_file *file);
