/* .eh_frame_hdr: where each function starts and where its record is, sorted by the former. */
#pragma once

#include "elf/elf_file.h"

struct frame_index {
    struct span entries;
    size_t count; /* 0 unless the file has an index, in the encoding that linkers use. */
    uint64_t address;
};

/* Both are addresses of the file. */
struct frame_index_entry {
    uint64_t start, record;
};

struct frame_index frame_index_of(const struct elf_file *file);
struct frame_index_entry frame_index_at(const struct frame_index *index, size_t number);
/* The last function that starts at or below the address; false if there is none. */
bool frame_index_find(const struct frame_index *index, uint64_t address,
                      struct frame_index_entry *out);
