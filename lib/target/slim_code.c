/* The code of a module that its .eh_frame does not describe. */
#include "elf/frame_index.h"
#include "target/module_state.h"

#define MAX_UNCOVERED (2 * MIB)
/* In a larger section, looking at the padding after each function would page in all of it. */
#define MAX_INSPECTED_SECTION (4 * MIB)

enum {
    MAX_PIECES = 2048,
    JOIN_DISTANCE = 256,
    FUNCTION_ALIGNMENT = 16,
};

/* Only records whose two 4-byte fields are where the index implies; any other counts as none. */
static void find_covered(const struct elf_file *file, range_set *out)
{
    const struct frame_index index = frame_index_of(file);
    const struct elf_section *frames = elf_file_section(file, ".eh_frame");
    for (size_t i = 0; frames && i < index.count; i++) {
        const struct frame_index_entry entry = frame_index_at(&index, i);
        const uint64_t start = entry.start, field = entry.record + 8;
        const uint64_t at = field - frames->address;
        if (field + (uint64_t)sign_extend(span_uint(frames->bytes, at, 4), 4) == start &&
            (!out->count || start >= VEC_LAST(out)->start))
            ranges_add(out, start, start + span_uint(frames->bytes, at + 4, 4));
    }
}

static bool is_padding(const struct elf_section *section, struct range gap)
{
    /* The bytes that make up the no-ops and traps of x86 and aarch64. */
    static const uint8_t fillers[] = {0x00, 0x03, 0x0f, 0x1f, 0x20, 0x26, 0x2e, 0x40, 0x44, 0x66,
                                      0x74, 0x76, 0x80, 0x84, 0x8d, 0x90, 0xb4, 0xb6, 0xcc, 0xd5};
    const uint64_t size = gap.end - gap.start;
    const struct span bytes = span_slice(section->bytes, gap.start - section->address, size);
    if (size < FUNCTION_ALIGNMENT && gap.end % FUNCTION_ALIGNMENT == 0 &&
        (section->size > MAX_INSPECTED_SECTION || !bytes.data))
        return true;
    for (size_t i = 0; i < bytes.size; i++)
        if (!memchr(fillers, bytes.data[i], sizeof fillers))
            return false;
    return bytes.data || size == 1;
}

static void find_gaps(const struct elf_section *section, const range_set *covered, range_set *out)
{
    const uint64_t end = section->address + section->size;
    size_t next = VEC_COUNT_UP_TO(covered, end, section->address);
    for (uint64_t at = section->address; at < end; next++) {
        const struct range function =
            next < covered->count ? covered->items[next] : (struct range){end, end};
        const struct range gap = {at, MIN(function.start, end)};
        at = function.end;
        if (gap.start >= gap.end || is_padding(section, gap))
            continue;
        if (out->count && gap.start - VEC_LAST(out)->end < JOIN_DISTANCE)
            VEC_LAST(out)->end = gap.end;
        else
            VEC_PUSH(out, gap);
    }
}

static int compare_sections(const void *left, const void *right)
{
    return compare_u64(((const struct elf_section *)left)->address,
                       ((const struct elf_section *)right)->address);
}

void slim_add_uncovered_code(const struct target *target, const struct module *module,
                             const struct elf_file *source, struct elf_file *slim)
{
    range_set covered = {0}, gaps = {0};
    find_covered(source, &covered);
    uint64_t room = MAX_UNCOVERED, done = 0;
    const size_t limit = slim->sections.count + MAX_PIECES;
    VEC(struct elf_section) code = {0};
    VEC_EACH (section, &source->sections)
        if (section->flags & SHF_EXECINSTR)
            VEC_PUSH(&code, *section);
    VEC_SORT(&code, compare_sections);
    VEC_EACH (section, &code) {
        if (section->address < done || section->size > UINT64_MAX - section->address)
            continue;
        done = section->address + section->size;
        gaps.count = 0;
        find_gaps(section, &covered, &gaps);
        VEC_EACH (gap, &gaps) {
            const uint64_t size = gap->end - gap->start;
            if (size > room || slim->sections.count == limit)
                continue;
            const struct span bytes =
                section->bytes.data
                    ? span_slice(section->bytes, gap->start - section->address, size)
                    : module_copy(target, module, gap->start, size);
            room -= bytes.size;
            if (bytes.size)
                VEC_PUSH(&slim->sections, (struct elf_section){.name = UNCOVERED_CODE,
                                                               .type = SHT_PROGBITS,
                                                               .flags = SHF_ALLOC | SHF_EXECINSTR,
                                                               .address = gap->start,
                                                               .bytes = bytes});
        }
    }
    VEC_FREE(&code);
    VEC_FREE(&covered);
    VEC_FREE(&gaps);
}
