/* A file of mode 0600 that has its name only once it is whole. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

struct output_file {
    int fd; /* Readable too. */
    int folder;
    char *path;
    char *interim_name; /* Only where the file system has no nameless files. */
};

/* An earlier file of that name stays until `output_commit`. A symlink is replaced, never followed.
 * Whatever the result, `output_close` follows. */
bool output_create(struct output_file *file, const char *path, struct error *error);
/* Scratch space in `folder`, never to be committed. */
bool output_create_scratch(struct output_file *file, const char *folder, struct error *error);
bool output_commit(struct output_file *file, struct error *error);
/* No signal that can be blocked comes between them. */
bool output_commit_all(struct output_file *const *files, size_t count, struct error *error);
/* Discards the file unless it was committed. A zeroed one is allowed. */
void output_close(struct output_file *file);

/* The caller frees it. */
char *output_folder_of(const char *path);

/* Explains errno, with a remedy, and returns false. */
bool output_failed(const char *path, struct error *error);

/* Gives mode 0600 to a regular file that a shell has created for us, and to nothing else. */
void output_make_private(int fd);
