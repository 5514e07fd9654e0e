/* The ELF core writer: ELF32 or ELF64, with the notes that the kernel writes and our own. */
#pragma once

#include "base/byte_set.h"
#include "proc/proc.h"
#include "process/target.h"

/* A PT_LOAD. It need not be aligned, and several may share their bytes in the file. */
struct core_segment {
    uint64_t address, size;
    uint64_t file_offset, file_size;
};

/* Sorted by address. */
typedef VEC(struct core_segment) segment_list;

struct core_description {
    /* Gives the arch, process, threads, auxv, mappings and capture note. The note's lists of
     * threads are ignored: they are made from the threads themselves. */
    const struct target *target;
    /* Whether the notes may hold the process's own data: its command line, its user, group and
     * session ids, its vector registers, the value sent with a signal, and the paths of files that
     * are no modules. Only a full core sets it. */
    bool with_private_data;
    const struct proc_facts *facts; /* Read only `with_private_data`. */
};

/* Appends the contents of PT_NOTE. */
void corefile_notes(const struct core_description *description, byte_buffer *out);

/* Appends a note with those bytes of the memory, which are normalized. False if it lacks any. */
bool corefile_scraps_note(const range_set *scraps, const struct memory *memory, byte_buffer *out);
uint64_t corefile_scraps_note_size(const range_set *scraps);

/* The ELF header, which belongs at offset 0, takes at most this. */
enum { CORE_HEADER_ROOM = 64 };

/* Of the program headers and the notes together. */
uint64_t corefile_tables_size(const struct arch *arch, size_t segment_count, size_t notes_size);

/* Appends the ELF header, and the program headers. Those belong at `tables_offset`, with the notes
 * right behind them. */
void corefile_head(const struct target *target, const segment_list *segments, size_t notes_size,
                   uint64_t tables_offset, byte_buffer *header, byte_buffer *tables);

/* A whole core that is read in order. Only its head is in memory. */
struct core_stream {
    uint64_t size;

    /* Private. */
    struct memory memory;
    const struct byte_set *scraps;
    size_t next_scraps;   /* For `byte_set_next`. */
    range_set ranges;     /* Of the segments. */
    byte_buffer part;     /* The head and the first notes, and then each note of scraps in turn. */
    size_t part_position; /* How much of it has been read. */
    segment_list segments;
    uint64_t position, notes_end;
    size_t segment;
};

/* The core has segments for what the target's memory has of the normalized ranges, and notes for
 * the other bytes of `scraps`, which is sorted. That set and the memory must outlive the stream,
 * and stand still. */
void corefile_open(const struct core_description *description, const range_set *ranges,
                   const struct byte_set *scraps, struct core_stream *out);
/* The next bytes of a `struct core_stream`. False past its end, or if the memory lacks a scrap. */
bool corefile_read(void *stream, uint8_t *out, size_t size);
void corefile_close(struct core_stream *stream);
