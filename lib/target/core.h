/* An ELF core file: its headers and notes, and the memory that it holds. */
#pragma once

#include "input/input.h"
#include "target/elf_file.h"
#include "target/target.h"

enum { MAX_CORE_SEGMENTS = 1 << 22, MAX_CORE_THREADS = 1 << 18, SEGMENT_HINTS = 1024 };

/* Bytes of the process that are in the file. */
struct core_segment {
    uint64_t start, end, offset;
};

struct core {
    struct target *target;
    struct input *input;
    struct span sidecar; /* Mapped; or empty. */

    VEC(struct core_segment) segments; /* Sorted, without overlaps. */
    uint32_t hints[SEGMENT_HINTS];     /* By page, the segment that was last read. */
    uint64_t expected_size;            /* Of the file, according to its headers. */

    /* Needed only while it is opened. */
    VEC(struct elf_segment) note_segments;
    mapping_list loads;    /* The PT_LOADs. */
    mapping_list recorded; /* From our own note. */
    mapping_list files;    /* From NT_FILE. */
    bool written_by_gdb, notes_damaged;
};

/* core_segments.c */
bool core_read_segments(struct core *core, const struct elf_header *header, struct error *error);
/* Sorts the segments, and takes out what the capture says that it did not copy. */
void core_settle_segments(struct core *core);
/* A `memory.read` of what was dumped; the source is the core. */
size_t core_read_dumped(void *source, uint64_t address, void *out, size_t size);

/* core_notes.c: fills the target's threads and process facts. */
bool core_read_notes(struct core *core, struct error *error);

/* core_mappings.c */
void core_build_mappings(struct core *core);
/* gcore leaves out the permissions of what it does not dump; the modules' headers have them. */
void core_infer_permissions(struct core *core);
