/* An ELF core file while it is open. Private to the code behind `target_open_core`. */
#pragma once

#include "core/core_file.h"
#include "core/scraps.h"
#include "elf/elf_file.h"

enum { MAX_CORE_SEGMENTS = 1 << 22, MAX_CORE_THREADS = 1 << 18, SEGMENT_HINTS = 1024 };
enum { MAX_SIDECARS = 4096, MAX_FOLDER_ENTRIES = 1 << 20 };
enum { MIN_PAGE_SIZE = 4096, MAX_PAGE_SIZE = 65536 };

/* Bytes of the process that are in the file. */
struct dumped_range {
    uint64_t start, end, offset;
};

typedef VEC(struct dumped_range) dumped_list;

struct sidecar_file {
    const char *label;
    struct span bytes; /* Mapped. */
};

struct core {
    struct target *target;
    struct input *input;
    const char *wrapping;              /* Such as ", compressed with xz". */
    const char *folder;                /* NULL for standard input. */
    struct timespec modified;          /* Zero if unknown. */
    VEC(struct sidecar_file) sidecars; /* Those that were found; at most one is used. */

    dumped_list segments;          /* Sorted, without overlaps. */
    uint32_t hints[SEGMENT_HINTS]; /* By page, the segment that was last read. */
    struct scraps *scraps;         /* NULL unless it is a small core. */
    uint64_t expected_size;        /* Of the file, according to its headers. */

    /* Needed only while it is opened. */
    struct core_archive *archive; /* NULL unless all of its cores are wanted. */
    elf_segment_list note_segments;
    mapping_list loads;    /* The PT_LOADs. */
    mapping_list recorded; /* From our own note. */
    mapping_list files;    /* From NT_FILE. */
    bool written_by_gdb, notes_damaged;
    bool thread_is_open; /* The next register sets are those of the last thread. */
    bool first_thread_lost;
};

/* The core that `target->memory` reads; NULL for a live process or a recording. */
const struct core *core_of(const struct target *target);

/* The one core, compressed file or archive in a folder, with its path in the arena; NULL if there
 * is none or several. Any path but a folder's is returned as it is. */
const char *core_in_folder(const char *path, struct arena *arena, struct error *error);

/* The steps of opening, in order. An error continues a sentence that starts with the file's name.
 */

/* Sets `input` to a core of a supported CPU, however it is wrapped, and adds the sidecars of an
 * archive. "-" is standard input. */
bool core_open_input(struct core *core, const char *path, struct error *error);
/* Reads the program headers, as far as the file has them. */
bool core_read_segments(struct core *core, const struct elf_header *header, struct error *error);
/* Fills the target's threads, process facts and capture note, and `scraps`, `recorded` and `files`.
 */
bool core_read_notes(struct core *core, struct error *error);
/* Fills the target's mappings, and makes `segments` the memory that can be believed. */
void core_settle_memory(struct core *core);
/* Finds the core's own sidecar, and takes over its threads, modules and tables; or says why not.
 * It needs the module store. */
void core_use_sidecar(struct core *core, const char *path);
/* gcore leaves out the permissions of what it does not dump; the modules' headers have them. */
void core_infer_permissions(struct core *core);

/* Adds the file to `sidecars`, unpacked, if it exists. */
void core_open_sidecar(struct core *core, const char *path);
/* A `memory.read` of what was dumped; the source is the core. */
size_t core_read_dumped(void *source, uint64_t address, void *out, size_t size);
