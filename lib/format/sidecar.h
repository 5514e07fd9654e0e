/* The sidecar format alone. doc/internals/formats.md describes it. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/identity.h"
#include "format/core_note.h"

#define SIDECAR_SUFFIX ".meta"
/* The first member of the tar file, and so also its first bytes. */
#define SIDECAR_MANIFEST "snapcore-sidecar.json"
#define MAX_SIDECAR_SIZE (2 * GIB)

struct sidecar_module {
    const char *path;
    uint64_t start, end, bias;
    bool is_executable;
    struct span build_id;
    uint64_t file_size;  /* 0 if the file could not be read. */
    uint64_t file_hash;  /* XXH3, of a file with no build id; else 0. */
    struct span image;   /* A slim ELF file; or empty. */
    uint64_t image_hash; /* When read: the caller checks it before the image is used. */
};

struct sidecar_thread {
    int32_t tid, host_tid;
    const char *name;
    const char *const *kernel_frames;
    size_t kernel_frame_count;
};

typedef VEC(struct sidecar_thread) sidecar_thread_list;

struct sidecar {
    struct capture_id id;
    struct process_identity process;
    const char *jvm_name, *jvm_version;
    struct span jvm_tables;
    struct span footprint; /* As `footprint_encode` writes it; or empty. */
    sidecar_thread_list threads;
    VEC(struct sidecar_module) modules;
    string_list losses; /* Warnings of what the core that a pack was made from lacked. */
    bool damaged;       /* When read: members were cut off or are not as they were written. */
};

/* XXH3, as the manifest has it for each member. */
uint64_t sidecar_hash(struct span member);

/* Appends the file's bytes. */
void sidecar_write(const struct sidecar *sidecar, byte_buffer *out);

/* Whether a file that starts with these bytes is a sidecar. */
bool sidecar_recognize(struct span start);
/* The result points into `bytes` and `arena`. It needs `sidecar_free` even after a failure. */
bool sidecar_read(struct span bytes, struct arena *arena, struct sidecar *out, struct error *error);
/* Frees the arrays. */
void sidecar_free(struct sidecar *sidecar);
