/* Whether a file is the one that a module was loaded from. */
#include "machine/instruction.h"
#include "target/module_state.h"

#include <xxhash.h>

enum { CHUNK_SIZE = 128 * 1024 };

struct comparison {
    const struct target *target;
    const struct memory *memory;
    const struct module *module; /* Placed as the candidate would be. */
    const struct candidate *file;
    uint8_t *dumped, *stored; /* A chunk each. */
    bool code_missing;
};

uint64_t file_hash(int fd)
{
    AUTO_FREE uint8_t *chunk = xmalloc(CHUNK_SIZE);
    XXH3_state_t *state = XXH3_createState();
    if (!state)
        xmalloc_failed(CHUNK_SIZE);
    XXH3_64bits_reset(state);
    size_t got;
    for (uint64_t at = 0; (got = file_read_at(fd, at, chunk, CHUNK_SIZE)) > 0; at += got)
        XXH3_64bits_update(state, chunk, got);
    const uint64_t hash = XXH3_64bits_digest(state);
    XXH3_freeState(state);
    return hash;
}

/* A separate debug file has the build id and the headers of its module, but not its contents.
 * objcopy empties its segments; eu-strip leaves them as they were, and empties the sections. */
static bool has_contents(const struct elf_image *image)
{
    VEC_EACH (segment, &image->elf.segments)
        if (segment->type == PT_LOAD &&
            (!span_slice(image->bytes, segment->offset, segment->file_size).data ||
             (segment->flags & PF_X && !(segment->flags & PF_W) &&
              segment->file_size < segment->memory_size)))
            return false;
    VEC_EACH (section, &image->elf.sections)
        if (section->type == SHT_NOBITS && strcmp(section->name, ".text") == 0)
            return false;
    return true;
}

static bool segment_fits(const struct target *target, uint64_t bias,
                         const struct elf_segment *segment)
{
    const uint64_t start = bias + segment->address, end = start + segment->file_size;
    const struct mapping *first = mappings_find(&target->mappings, start);
    const struct mapping *last = mappings_find(&target->mappings, end - 1);
    if (!first || !last ||
        (first->path && first->offset + (start - first->start) != segment->offset))
        return false;
    return !(segment->flags & PF_X) ||
           (first->executable && first->start == align_down(start, target->page_size) &&
            last->end == align_up(start + segment->memory_size, target->page_size));
}

static bool layout_fits(const struct comparison *comparison)
{
    VEC_EACH (segment, &comparison->file->image->elf.segments)
        if (segment->type == PT_LOAD && segment->file_size &&
            !segment_fits(comparison->target, comparison->module->bias, segment))
            return false;
    return true;
}

/* `strip` changes where the section headers are, and their number. If only the place differs,
 * then so do the symbols. */
static bool header_fits(const struct elf_header *mapped, const struct elf_header *file)
{
    return mapped->type == file->type && mapped->entry == file->entry &&
           mapped->segment_count == file->segment_count &&
           (mapped->section_count != file->section_count ||
            mapped->sections_offset == file->sections_offset);
}

static bool segment_equal(struct comparison *comparison, const struct elf_segment *segment)
{
    const struct memory *memory = comparison->memory;
    const uint64_t address = comparison->module->bias + segment->address;
    uint64_t at = segment->offset ? 0 : ELF_SIZE(comparison->file->image->elf.header.wide, Ehdr);
    while (at < segment->file_size) {
        const size_t got = memory->read(memory->source, address + at, comparison->dumped,
                                        MIN(segment->file_size - at, CHUNK_SIZE));
        if (file_read_at(comparison->file->fd, segment->offset + at, comparison->stored, got) !=
                got ||
            memcmp(comparison->dumped, comparison->stored, got) != 0)
            return false;
        comparison->code_missing |= !got && segment->flags & PF_X;
        at += got ? got
                  : comparison->target->page_size - (address + at) % comparison->target->page_size;
    }
    return true;
}

/* A core without code still has the relocated pointers to it: virtual tables, above all. */
static bool pointers_equal(const struct comparison *comparison)
{
    const struct elf_file *elf = &comparison->file->image->elf;
    const struct elf_section *table = elf_file_section(elf, ".rela.dyn");
    const struct elf_segment *fixed = elf_file_segment(elf, PT_GNU_RELRO);
    const uint64_t relative =
        elf->header.machine == EM_AARCH64 ? R_AARCH64_RELATIVE : R_X86_64_RELATIVE;
    const uint64_t bias = comparison->module->bias;
    if (!table || !fixed || !elf->header.wide)
        return true;
    for (struct cursor cursor = cursor_at(table->bytes, 0); cursor_remaining(&cursor);) {
        const uint64_t place = cursor_uint(&cursor, 8), info = cursor_uint(&cursor, 8);
        const uint64_t addend = cursor_uint(&cursor, 8);
        const struct elf_segment *load = elf_file_load_at(elf, addend);
        uint64_t value;
        if (info == relative && place - fixed->address < fixed->memory_size && load &&
            load->flags & PF_X && memory_word(comparison->memory, bias + place, &value) &&
            value != bias + addend && value > bias && value < comparison->module->end)
            return false;
    }
    return true;
}

/* A thread in a system call stands just after the instruction, or on it if the call will restart.
 * In a cut core that may be all that is known of the C library's code. */
static bool system_calls_fit(const struct comparison *comparison)
{
    const struct elf_file *elf = &comparison->file->image->elf;
    const struct span call = instruction_system_call(comparison->target->arch);
    const uint64_t size = call.size, instruction = span_uint(call, 0, size);
    if (!elf->header.wide) /* They go through the vDSO. */
        return true;
    VEC_EACH (thread, &comparison->target->threads) {
        const uint64_t address = thread->registers.pc - comparison->module->bias;
        const struct elf_segment *load = elf_file_load_at(elf, address);
        if (!thread->futex_address || !load)
            continue;
        const uint64_t offset = load->offset + (address - load->address);
        if (span_uint(comparison->file->image->bytes, offset - size, size) != instruction &&
            span_uint(comparison->file->image->bytes, offset, size) != instruction)
            return false;
    }
    return true;
}

static bool is_after(struct timespec time, struct timespec limit)
{
    return limit.tv_sec && (time.tv_sec > limit.tv_sec ||
                            (time.tv_sec == limit.tv_sec && time.tv_nsec > limit.tv_nsec));
}

/* Equal code does not prove equal symbols, and a core may hold no code at all. So a file that is
 * known to have been replaced is used only if the user names it. */
static bool was_replaced(const struct comparison *comparison)
{
    const struct stat *status = comparison->file->status;
    return comparison->file->in_place &&
           (comparison->module->state->deleted ||
            is_after(comparison->code_missing ? status->st_ctim : status->st_mtim,
                     comparison->target->module_store->sources.taken_at));
}

static const char *compare_contents(struct comparison *comparison, const char **doubt)
{
    const struct elf_file *mapped = &comparison->module->state->mapped;
    const struct elf_file *elf = &comparison->file->image->elf;
    if ((mapped->header.type && !header_fits(&mapped->header, &elf->header)) ||
        (!mapped->segments.count && !layout_fits(comparison)))
        return "another build (its layout differs)";
    VEC_EACH (segment, &elf->segments)
        if (segment->type == PT_LOAD && !(segment->flags & PF_W) &&
            !segment_equal(comparison, segment))
            return "another build (its contents differ)";
    if (comparison->code_missing && !(pointers_equal(comparison) && system_calls_fit(comparison)))
        return "another build (its functions are elsewhere)";
    if (was_replaced(comparison))
        return "replaced since it was loaded, and no build id proves it the same (--sysroot / uses "
               "it anyway)";
    if (!mapped->header.type)
        *doubt = "the core lacks its headers, so only its layout could be compared";
    else if (comparison->code_missing)
        *doubt = "it has no build id, and the core holds its headers and data but not its code";
    return NULL;
}

const char *module_mismatch(const struct target *target, const struct module *module,
                            const struct candidate *file, const char **doubt)
{
    const struct module_state *state = module->state;
    if (file->image->elf.header.machine != target->arch->elf_machine ||
        file->image->elf.header.wide != (target->arch->word_size == 8))
        return "built for another CPU";
    if (!has_contents(file->image))
        return "cut short, or only a debug file";
    if (module->build_id.size)
        return elf_image_has_build_id(file->image, module->build_id)
                   ? NULL
                   : "another build (its build id differs)";
    if (state->file_hash)
        return state->file_size == file->image->bytes.size &&
                       state->file_hash == file_hash(file->fd)
                   ? NULL
                   : "another build (its hash differs)";
    struct module placed = *module;
    module_place(target, &placed, &file->image->elf);
    AUTO_FREE uint8_t *chunks = xmalloc(2 * (size_t)CHUNK_SIZE);
    struct comparison comparison = {.target = target,
                                    .memory = &target->module_store->sources.memory,
                                    .module = &placed,
                                    .file = file,
                                    .dumped = chunks,
                                    .stored = chunks + CHUNK_SIZE};
    return compare_contents(&comparison, doubt);
}
