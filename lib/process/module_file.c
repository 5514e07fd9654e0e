/* The search for a module's file on this machine, and the proof that it is the one that was loaded.
 * doc/opening.md lists the places and the evidence. */
#include "instructions/instruction.h"
#include "io/file.h"
#include "process/module_state.h"

#include <errno.h>

/* A distribution's library may have been built with no vector instructions. */
#define XXH_INLINE_ALL
#include <xxhash.h>

enum { CHUNK_SIZE = 128 * 1024, MAX_CANDIDATES = 9 };

/* A candidate file, beside what the target's memory has of the module. */
struct comparison {
    const struct target *target;
    struct module module; /* Placed as the candidate would be. */
    int fd;
    const struct elf_image *image;
    struct stat status;
    bool in_place; /* It is the file at the module's own path, and the user did not name it. */
    bool code_missing;
    const char *doubt; /* Why the proof is weak, if it is. */
};

uint64_t file_hash(int fd)
{
    AUTO_FREE uint8_t *chunk = xmalloc(CHUNK_SIZE);
    XXH3_state_t state;
    XXH3_64bits_reset(&state);
    size_t got;
    for (uint64_t at = 0; (got = file_read_at(fd, at, chunk, CHUNK_SIZE)) > 0; at += got)
        XXH3_64bits_update(&state, chunk, got);
    return XXH3_64bits_digest(&state);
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
    VEC_EACH (segment, &comparison->image->elf.segments)
        if (segment->type == PT_LOAD && segment->file_size &&
            !segment_fits(comparison->target, comparison->module.bias, segment))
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
    const struct memory *memory = &comparison->target->module_store->sources.memory;
    const uint64_t address = comparison->module.bias + segment->address;
    AUTO_FREE uint8_t *dumped = xmalloc(CHUNK_SIZE), *stored = xmalloc(CHUNK_SIZE);
    uint64_t at = segment->offset ? 0 : ELF_SIZE(comparison->image->elf.header.wide, Ehdr);
    while (at < segment->file_size) {
        const size_t got = memory->read(memory->source, address + at, dumped,
                                        MIN(segment->file_size - at, CHUNK_SIZE));
        if (file_read_at(comparison->fd, segment->offset + at, stored, got) != got ||
            memcmp(dumped, stored, got) != 0)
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
    const struct elf_file *elf = &comparison->image->elf;
    const struct elf_section *table = elf_file_section(elf, ".rela.dyn");
    const struct elf_segment *fixed = elf_file_segment(elf, PT_GNU_RELRO);
    const uint64_t relative =
        elf->header.machine == EM_AARCH64 ? R_AARCH64_RELATIVE : R_X86_64_RELATIVE;
    const uint64_t bias = comparison->module.bias;
    if (!table || !fixed || !elf->header.wide)
        return true;
    for (struct cursor cursor = cursor_at(table->bytes, 0); cursor_remaining(&cursor);) {
        const uint64_t place = cursor_uint(&cursor, 8), info = cursor_uint(&cursor, 8);
        const uint64_t addend = cursor_uint(&cursor, 8);
        const struct elf_segment *load = elf_file_load_at(elf, addend);
        uint64_t value;
        if (info == relative && place - fixed->address < fixed->memory_size && load &&
            load->flags & PF_X &&
            memory_word(&comparison->target->module_store->sources.memory, bias + place, &value) &&
            value != bias + addend && value > bias && value < comparison->module.end)
            return false;
    }
    return true;
}

/* A thread in a system call stands just after the instruction, or on it if the call will restart.
 * In a cut core that may be all that is known of the C library's code. */
static bool system_calls_fit(const struct comparison *comparison)
{
    const struct elf_file *elf = &comparison->image->elf;
    const struct span call = instruction_system_call(comparison->target->arch);
    const uint64_t size = call.size, instruction = span_uint(call, 0, size);
    if (!elf->header.wide) /* They go through the vDSO. */
        return true;
    VEC_EACH (thread, &comparison->target->threads) {
        const uint64_t address = thread->registers.pc - comparison->module.bias;
        const struct elf_segment *load = elf_file_load_at(elf, address);
        if (!thread->futex_address || !load)
            continue;
        const uint64_t offset = load->offset + (address - load->address);
        if (span_uint(comparison->image->bytes, offset - size, size) != instruction &&
            span_uint(comparison->image->bytes, offset, size) != instruction)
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
    const struct stat *status = &comparison->status;
    return comparison->in_place &&
           (comparison->module.state->deleted ||
            is_after(comparison->code_missing ? status->st_ctim : status->st_mtim,
                     comparison->target->module_store->sources.taken_at));
}

static const char *compare_contents(struct comparison *comparison)
{
    const struct elf_file *mapped = &comparison->module.state->mapped;
    const struct elf_file *elf = &comparison->image->elf;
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
        comparison->doubt = "the core lacks its headers, so only its layout could be compared";
    else if (comparison->code_missing)
        comparison->doubt =
            "it has no build id, and the core holds its headers and data but not its code";
    return NULL;
}

/* Why the file is not the one that was mapped, by the strongest evidence at hand; or NULL. */
static const char *mismatch_of(struct comparison *comparison)
{
    const struct arch *arch = comparison->target->arch;
    const struct elf_image *image = comparison->image;
    struct module *module = &comparison->module;
    if (image->elf.header.machine != arch->elf_machine ||
        image->elf.header.wide != (arch->word_size == 8))
        return "built for another CPU";
    if (!has_contents(image))
        return "cut short, or only a debug file";
    if (module->build_id.size)
        return elf_image_has_build_id(image, module->build_id)
                   ? NULL
                   : "another build (its build id differs)";
    if (module->state->file_hash)
        return module->state->file_size == image->bytes.size &&
                       module->state->file_hash == file_hash(comparison->fd)
                   ? NULL
                   : "another build (its hash differs)";
    module_place(comparison->target, module, &image->elf);
    return compare_contents(comparison);
}

/* The places that were tried for one module. */
struct search {
    const struct target *target;
    struct module *module;
    struct arena *arena;
    struct elf_image *out;
    struct stat own; /* Of the file at the module's own path; zeroed if there is none. */
    const char *tried[MAX_CANDIDATES];
    size_t tried_count;
    const char *refusal; /* Why the last candidate was refused; NULL if it does not exist. */
};

static bool map_module(int fd, struct elf_image *out)
{
    return elf_image_map(out, fd) && elf_file_is_module(&out->elf);
}

static void log_candidate(struct search *search, const char *path, const char *outcome)
{
    const char **log = &search->module->state->search_log;
    *log = arena_printf(search->arena, "%s%s%s: %s", *log ? *log : "", *log ? "; " : "", path,
                        outcome);
}

static const char *check_file(struct search *search, const char *path, bool named_by_user)
{
    struct stat status;
    AUTO_CLOSE const int fd = file_open_regular(path, &status);
    if (fd < 0)
        return errno == EINVAL ? "empty, or not a regular file" : strerror(errno);
    if (!map_module(fd, search->out))
        return "not an executable or a library";
    struct comparison comparison = {search->target,
                                    *search->module,
                                    fd,
                                    search->out,
                                    status,
                                    .in_place = !named_by_user &&
                                                status.st_ino == search->own.st_ino &&
                                                status.st_dev == search->own.st_dev};
    const char *mismatch = mismatch_of(&comparison);
    if (mismatch || !comparison.doubt)
        return mismatch;
    if (search->module->state->images[IMAGE_SIDECAR].bytes.data && !named_by_user)
        return "not proven to match, so only the sidecar's copy is used";
    log_candidate(search, path, arena_printf(search->arena, "used, but %s", comparison.doubt));
    search->module->state->in_doubt = true;
    return NULL;
}

static bool try_file(struct search *search, const char *path, bool named_by_user)
{
    for (size_t i = 0; i < search->tried_count; i++)
        if (strcmp(search->tried[i], path) == 0)
            return false;
    search->tried[search->tried_count++] = path;
    search->refusal = check_file(search, path, named_by_user);
    if (search->refusal) {
        log_candidate(search, path, search->refusal);
        elf_image_unmap(search->out);
    } else {
        search->out->path = path;
    }
    return !search->refusal;
}

static bool try_in_folder(struct search *search, const char *folder, size_t length,
                          bool named_by_user)
{
    return try_file(search,
                    arena_printf(search->arena, "%.*s%s%s", (int)length, folder,
                                 length && folder[length - 1] != '/' ? "/" : "",
                                 lbasename(search->module->path)),
                    named_by_user);
}

static bool try_under(struct search *search, const char *root, bool named_by_user)
{
    const char *path = search->module->path;
    return try_file(search,
                    arena_printf(search->arena, "%s%s%s", root, path[0] == '/' ? "" : "/", path),
                    named_by_user);
}

static bool try_beside(struct search *search, const char *file)
{
    return file && try_in_folder(search, file, (size_t)(lbasename(file) - file), false);
}

static const char *executable_path(const struct target *target)
{
    VEC_EACH (module, &target->modules)
        if (module->is_executable)
            return module->path;
    return NULL;
}

/* If the executable moved with its tree, as a JDK's bin/java does, so did the libraries. */
static bool try_moved_tree(struct search *search, const char *from, const char *to)
{
    if (!from || !to)
        return false;
    const char *path = search->module->path;
    size_t shared = 0;
    for (size_t i = 0; from[i] && from[i] == path[i]; i++)
        shared = from[i] == '/' ? i + 1 : shared;
    const size_t rest = strlen(from + shared), length = strlen(to);
    const bool in_one_tree = shared > 1 || (from[0] != '/' && path[0] != '/');
    return in_one_tree && length >= rest && strcmp(to + length - rest, from + shared) == 0 &&
           try_file(search,
                    arena_printf(search->arena, "%.*s%s", (int)(length - rest), to, path + shared),
                    true);
}

static bool try_options(struct search *search, const struct target_options *options)
{
    const struct module *module = search->module;
    if (options->executable && module->is_executable) {
        if (try_file(search, options->executable, true))
            return true;
        module->state->warning = arena_printf(search->arena, "--exe %s was not used: %s",
                                              options->executable, search->refusal);
    }
    const char *root = options->sysroot;
    return (root &&
            (try_under(search, root, true) || try_in_folder(search, root, strlen(root), true))) ||
           try_moved_tree(search, executable_path(search->target), options->executable);
}

static void open_mapped_file(struct search *search, const struct module_sources *sources)
{
    const struct module *module = search->module;
    AUTO_CLOSE const int fd = sources->open_mapped(sources->context, &module->state->mapping);
    if (fd >= 0 && map_module(fd, search->out)) {
        search->out->path = module->path;
    } else {
        elf_image_unmap(search->out);
        log_candidate(search, module->path, "the mapped file cannot be read");
    }
}

void module_find_file(const struct target *target, struct module *module, struct elf_image *out)
{
    const struct module_sources *sources = &target->module_store->sources;
    struct search search = {
        .target = target, .module = module, .arena = &target->module_store->arena, .out = out};
    if (!names_file(module->path))
        return;
    if (sources->open_mapped) {
        open_mapped_file(&search, sources);
        return;
    }
    if (stat(module->path, &search.own) != 0)
        search.own = (struct stat){0};
    const char *folder = sources->core_folder;
    if (!try_options(&search, &sources->options) && !try_file(&search, module->path, false) &&
        /* A relative path starts at the process's working folder, where cores are written. */
        !(folder && module->path[0] != '/' && try_under(&search, folder, false)) &&
        !(folder && try_in_folder(&search, folder, strlen(folder), false)) &&
        !try_beside(&search, sources->options.executable))
        try_beside(&search, executable_path(target));
}
