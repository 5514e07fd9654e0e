#include "elf/frame_index.h"

enum {
    USUAL_ENCODING = 0x3b031b01, /* Version 1, and four-byte fields throughout. */
    COUNT_OFFSET = 8,
    HEADER_SIZE = 12,
    ENTRY_SIZE = 8,
};

struct frame_index frame_index_of(const struct elf_file *file)
{
    const struct elf_section *section = elf_file_section(file, ".eh_frame_hdr");
    if (!section || span_uint(section->bytes, 0, 4) != USUAL_ENCODING)
        return (struct frame_index){0};
    /* The section's size will not do: lld leaves room for the entries that it then merges. */
    const struct span entries = span_slice(section->bytes, HEADER_SIZE,
                                           span_uint(section->bytes, COUNT_OFFSET, 4) * ENTRY_SIZE);
    return (struct frame_index){entries, entries.size / ENTRY_SIZE, section->address};
}

struct frame_index_entry frame_index_at(const struct frame_index *index, size_t number)
{
    const uint64_t entry = span_uint(index->entries, number * ENTRY_SIZE, ENTRY_SIZE);
    return (struct frame_index_entry){index->address + (uint64_t)sign_extend(entry, 4),
                                      index->address + (uint64_t)sign_extend(entry >> 32, 4)};
}

bool frame_index_find(const struct frame_index *index, uint64_t address,
                      struct frame_index_entry *out)
{
    size_t first = 0;
    for (size_t end = index->count; first < end;) {
        const size_t middle = first + (end - first) / 2;
        if (frame_index_at(index, middle).start <= address)
            first = middle + 1;
        else
            end = middle;
    }
    if (first)
        *out = frame_index_at(index, first - 1);
    return first > 0;
}
