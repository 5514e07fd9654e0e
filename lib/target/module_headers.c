/* What the first pages of a module, in the target's memory, say about it. */
#include "target/module_state.h"

bool mappings_share_file(const struct mapping *left, const struct mapping *right)
{
    return left->path && right->path && left->inode == right->inode &&
           strcmp(left->path, right->path) == 0;
}

/* The program headers follow the ELF header, unless patchelf has moved them to the file's end. */
static uint64_t address_of_offset(const struct target *target, uint64_t start, uint64_t offset)
{
    const struct mapping *first = mappings_find(&target->mappings, start);
    const size_t left =
        first ? target->mappings.count - (size_t)(first - target->mappings.items) : 0;
    if (!first || offset < first->end - start)
        return start + offset;
    /* From the last, since the gaps between segments map the file too. */
    for (size_t i = MIN(left, MAX_MAPPINGS_PER_MODULE); i-- > 1;)
        if (mappings_share_file(first, &first[i]) &&
            offset - first[i].offset < first[i].end - first[i].start)
            return first[i].start + (offset - first[i].offset);
    return start + offset;
}

bool module_read_headers(const struct target *target, struct module *module)
{
    const struct memory *memory = &target->module_store->sources.memory;
    const bool wide = target->arch->word_size == 8;
    uint8_t bytes[MAX_MODULE_SEGMENTS * sizeof(Elf64_Phdr)];
    struct elf_file *file = &module->state->mapped;
    struct elf_header header;
    if (!memory_read(memory, module->start, bytes, ELF_SIZE(wide, Ehdr)) ||
        !elf_parse_header((struct span){bytes, ELF_SIZE(wide, Ehdr)}, &header) ||
        header.wide != wide || header.machine != target->arch->elf_machine ||
        (header.type != ET_EXEC && header.type != ET_DYN) ||
        header.segment_count > MAX_MODULE_SEGMENTS)
        return false;
    const size_t total = header.segment_count * ELF_SIZE(wide, Phdr);
    const uint64_t table = address_of_offset(target, module->start, header.segments_offset);
    file->header = header;
    if (!memory_read(memory, table, bytes, total))
        return false;
    elf_parse_segments((struct span){bytes, total}, wide, &file->segments);
    module->state->headers = (struct range){table, table + total};
    if (!elf_file_segment(file, PT_LOAD))
        elf_file_free(file);
    return file->segments.count > 0;
}

void module_place(const struct target *target, struct module *module, const struct elf_file *file)
{
    const uint64_t first = elf_file_segment(file, PT_LOAD)->address;
    module->bias = module->start - align_down(first, target->page_size);
    module->end = module->start;
    VEC_EACH (segment, &file->segments)
        if (segment->type == PT_LOAD)
            module->end = MAX(module->end, module->bias + segment->address + segment->memory_size);
}

void module_read_build_id(const struct target *target, struct module *module)
{
    struct module_store *store = target->module_store;
    VEC_EACH (segment, &module->state->mapped.segments) {
        uint8_t notes[MAX_NOTES_SIZE];
        const size_t size = MIN(segment->file_size, sizeof notes);
        const uint64_t address = module->bias + segment->address;
        if (segment->type != PT_NOTE || !memory_read(&store->sources.memory, address, notes, size))
            continue;
        const struct span id = elf_notes_build_id((struct span){notes, size}, segment->alignment);
        if (id.size) {
            module->build_id = (struct span){arena_copy(&store->arena, id.data, id.size), id.size};
            module->state->notes = (struct range){address, address + size};
            return;
        }
    }
}
