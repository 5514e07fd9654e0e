/* Which modules a target has, and where: from its mappings and the ELF headers in its memory. */
#include "process/module_list.h"

#include "process/module_state.h"

#include <limits.h>

#define DELETED " (deleted)"

enum {
    MAX_CANDIDATES = 4 * MAX_MODULES,
    MAX_PLACED_BY_FILE = 1024, /* Each is a search that cannot wait for the module's first use. */
    MAX_MAPPINGS_PER_MODULE = 32,
    MAX_MAPPINGS_TO_HEADER = 16,
    MAX_DYNAMIC_ENTRIES = 1024,
    MAX_VDSO_SIZE = 256 * 1024,
};

/* The public members of `struct link_map` and `struct r_debug` (link.h), in words. Each has five.
 */
enum { LINK_BIAS, LINK_NAME, LINK_DYNAMIC, LINK_NEXT, DEBUG_MAP = 1, STRUCT_WORDS = 5 };

void module_store_open(struct target *target, const struct module_sources *sources)
{
    if (!target->module_store)
        target->module_store = xcalloc(1, sizeof *target->module_store);
    target->module_store->sources = *sources;
}

void module_store_close(struct module_store *store)
{
    if (!store)
        return;
    VEC_EACH (each, &store->states) {
        struct module_state *state = *each;
        elf_image_unmap(&state->images[IMAGE_FILE]);
        elf_file_free(&state->images[IMAGE_SIDECAR].elf);
        elf_file_free(&state->images[IMAGE_MEMORY].elf);
        free((void *)state->images[IMAGE_MEMORY].bytes.data);
        elf_file_free(&state->mapped);
        elf_file_free(&state->exports);
    }
    VEC_FREE(&store->states);
    arena_free(&store->arena);
    free(store);
}

struct module_state *module_store_add(struct module_store *store)
{
    struct module_state *state = arena_alloc(&store->arena, sizeof *state);
    VEC_PUSH(&store->states, state);
    return state;
}

static bool mappings_share_file(const struct mapping *left, const struct mapping *right)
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

struct module_dynamic module_read_dynamic(const struct module *module, const struct memory *memory)
{
    const struct module_state *state = module->state;
    const struct elf_segment *segment = elf_file_segment(
        state->mapped.segments.count ? &state->mapped : &state->images[IMAGE_FILE].elf, PT_DYNAMIC);
    struct module_dynamic out = {0};
    for (uint64_t i = 0, tag = DT_DEBUG; segment && tag != DT_NULL && i < MAX_DYNAMIC_ENTRIES;
         i++) {
        const uint64_t entry = module->bias + segment->address + i * 2 * memory->word_size;
        const uint64_t value = memory_word_or_zero(memory, entry + memory->word_size);
        /* glibc relocates the addresses in place; musl and the vDSO do not. */
        const uint64_t address =
            value >= module->start && value < module->end ? value - module->bias : value;
        tag = memory_word_or_zero(memory, entry);
        out.symbols = tag == DT_SYMTAB ? address : out.symbols;
        out.strings = tag == DT_STRTAB ? address : out.strings;
        out.strings_size = tag == DT_STRSZ ? value : out.strings_size;
        out.hash = tag == DT_HASH ? address : out.hash;
        out.gnu_hash = tag == DT_GNU_HASH ? address : out.gnu_hash;
        out.debug = tag == DT_DEBUG ? value : out.debug;
    }
    return out;
}

/* A program can also map a library as plain data, or one file offset several times. */
static bool is_loaded(const struct target *target, const struct module *module)
{
    const struct module_state *state = module->state;
    if (!names_file(state->mapping.path))
        return true;
    VEC_EACH (segment, &state->mapped.segments) {
        if (segment->type != PT_LOAD || !(segment->flags & PF_X))
            continue;
        const uint64_t address = module->bias + segment->address;
        const struct mapping *code = mappings_find(&target->mappings, address);
        /* Some programs move their code to anonymous huge pages. */
        return code && code->executable &&
               (!mappings_share_file(code, &state->mapping) ||
                code->offset + (address - code->start) == segment->offset);
    }
    return false;
}

static void name_module(struct module_store *store, struct module *module, const char *path)
{
    const size_t length = strlen(path), suffix = strlen(DELETED);
    module->state->deleted = length > suffix && strcmp(path + length - suffix, DELETED) == 0;
    module->path =
        arena_string(&store->arena, path, length - (module->state->deleted ? suffix : 0));
}

/* The end of the mappings of one file that begin with `first`; 0 if none of them has code. */
static uint64_t code_file_end(const struct target *target, const struct mapping *first)
{
    const size_t left = target->mappings.count - (size_t)(first - target->mappings.items);
    uint64_t end = 0;
    bool has_code = false;
    for (size_t i = 0; i < MIN(left, MAX_MAPPINGS_PER_MODULE); i++) {
        if (mappings_share_file(first, &first[i])) {
            end = first[i].end;
            has_code |= first[i].executable;
        } else if (names_file(first[i].path)) {
            break;
        }
    }
    return has_code ? end : 0;
}

/* Without its headers, only a file that fits tells a module's extent. */
static bool place_by_file(struct target *target, struct module *module, const struct mapping *first)
{
    uint8_t byte;
    const struct module_sources *sources = &target->module_store->sources;
    const uint64_t entry = target_auxv(target, AT_ENTRY);
    module->end = first->path ? code_file_end(target, first) : first->end;
    module->bias = module->start;
    module->is_executable =
        first->path ? entry >= module->start && entry < module->end : !target->modules.count;
    const bool is_no_module = !module->state->mapped.header.type &&
                              memory_read(&sources->memory, module->start, &byte, 1);
    if (is_no_module || (first->path && module->end <= first->end))
        return false;
    if (target->modules.count >= MAX_PLACED_BY_FILE) {
        diagnostics_warn(&target->diagnostics,
                         "past the first %d modules, those whose headers the core lacks are left "
                         "out, and their frames have no names; set bit 4 of the process's "
                         "coredump_filter, or use snapcore",
                         MAX_PLACED_BY_FILE);
        target->diagnostics.incomplete = true;
        return false;
    }
    const struct elf_image *file = module_image(target, module, IMAGE_FILE);
    if (file)
        module_place(target, module, &file->elf);
    return true;
}

/* Adds the module whose first page is at `start`, if its headers or its file can be had. */
static void add_module(struct target *target, const char *path, uint64_t start)
{
    struct module_store *store = target->module_store;
    const struct mapping *first = mappings_find(&target->mappings, start);
    if (!first)
        return;
    if (target->modules.count >= MAX_MODULES || store->states.count >= MAX_CANDIDATES) {
        diagnostics_warn(&target->diagnostics,
                         "the limit of %d modules was reached; frames in the others have no names",
                         MAX_MODULES);
        target->diagnostics.incomplete = true;
        return;
    }
    struct module module = {.start = start, .state = module_store_add(store)};
    module.state->mapping = *first;
    module.state->mapping.path = arena_strdup(&store->arena, first->path);
    name_module(store, &module, path);
    if (module_read_headers(target, &module)) {
        module_place(target, &module, &module.state->mapped);
        if (!is_loaded(target, &module))
            return;
        module_read_build_id(target, &module);
        const uint64_t entry = target_auxv(target, AT_ENTRY);
        module.is_executable = entry >= module.start && entry < module.end;
    } else if (!names_file(path) || !place_by_file(target, &module, first)) {
        return;
    }
    VEC_PUSH(&target->modules, module);
}

void modules_settle(struct target *target)
{
    VEC_SORT_BY(&target->modules, start);
    size_t kept = 0;
    VEC_EACH (module, &target->modules) {
        struct module *last = kept ? &target->modules.items[kept - 1] : NULL;
        if (module->start >= module->end ||
            (last && module->start < last->end &&
             (module->start == last->start || strcmp(module->path, last->path) == 0)))
            continue;
        /* The kernel leaves the gaps in what it loads free, and on aarch64 puts the vDSO there. */
        if (last)
            last->end = MIN(last->end, module->start);
        target->modules.items[kept++] = *module;
    }
    target->modules.count = kept;
}

/* One `struct link_map`, and how many were read. */
struct link {
    uint64_t words[STRUCT_WORDS];
    char path[PATH_MAX];
    size_t count;
};

static bool starts_with_elf_header(const struct target *target, uint64_t address)
{
    char magic[SELFMAG];
    return memory_read(&target->module_store->sources.memory, address, magic, SELFMAG) &&
           memcmp(magic, ELFMAG, SELFMAG) == 0;
}

/* The nearest mapping at or below the address that starts with an ELF header; else 0. */
static uint64_t header_below(const struct target *target, uint64_t address)
{
    const size_t below = VEC_COUNT_UP_TO(&target->mappings, start, address);
    for (size_t i = 1; i <= MIN(below, MAX_MAPPINGS_TO_HEADER); i++) {
        const uint64_t start = target->mappings.items[below - i].start;
        if (starts_with_elf_header(target, start))
            return start;
    }
    return 0;
}

/* Without the auxiliary vector, as in a core of gcore's that is cut short, the executable is taken
 * to be the lowest ELF file in memory. Only the right one leads to the dynamic linker's list. */
static uint64_t executable_address(const struct target *target)
{
    if (target->auxv.size)
        return target_auxv(target, AT_PHDR);
    VEC_EACH (mapping, &target->mappings)
        if (starts_with_elf_header(target, mapping->start))
            return mapping->start;
    return 0;
}

static void add_executable(struct target *target)
{
    const struct module_sources *sources = &target->module_store->sources;
    const struct mapping *first = mappings_find(&target->mappings, executable_address(target));
    char path[PATH_MAX];
    const char *name = target->process.name ? target->process.name : "executable";
    if (memory_string(&sources->memory, target_auxv(target, AT_EXECFN), path, sizeof path))
        name = path;
    if (first)
        add_module(target, name, first->start);
}

static void read_words(const struct memory *memory, uint64_t address, uint64_t out[STRUCT_WORDS])
{
    for (size_t i = 0; i < STRUCT_WORDS; i++)
        out[i] = address ? memory_word_or_zero(memory, address + i * memory->word_size) : 0;
}

static uint64_t first_link(const struct target *target, const struct memory *memory)
{
    const struct module *executable = target_module_at(target, executable_address(target));
    uint64_t words[STRUCT_WORDS];
    read_words(memory, executable ? module_read_dynamic(executable, memory).debug : 0, words);
    return words[DEBUG_MAP];
}

/* Moves on to the next link; false after the last. */
static bool read_link(const struct memory *memory, struct link *link)
{
    if (!link->words[LINK_NEXT] || link->count++ == MAX_MODULES)
        return false;
    read_words(memory, link->words[LINK_NEXT], link->words);
    if (!memory_string(memory, link->words[LINK_NAME], link->path, sizeof link->path))
        link->path[0] = '\0';
    return true;
}

void modules_read_link_map(const struct target *target)
{
    struct link link = {.words[LINK_NEXT] = first_link(target, &target->memory)};
    while (read_link(&target->memory, &link))
        continue;
}

/* Kernels before 3.7 and some dumpers list no files. The dynamic linker's own list has them. */
static void add_from_link_map(struct target *target)
{
    add_executable(target);
    const struct memory *memory = &target->module_store->sources.memory;
    struct link link = {.words[LINK_NEXT] = first_link(target, memory)};
    read_link(memory, &link); /* The executable's. */
    while (read_link(memory, &link)) {
        /* Only in a prelinked library do the start and the bias differ. */
        const uint64_t bias = link.words[LINK_BIAS];
        const struct mapping *first = mappings_find(&target->mappings, bias);
        const uint64_t start =
            first && first->start == bias ? bias : header_below(target, link.words[LINK_DYNAMIC]);
        if (link.path[0] && start != target_auxv(target, AT_SYSINFO_EHDR))
            add_module(target, link.path, start);
    }
}

static bool may_start_module(const struct target *target, const struct mapping *mapping)
{
    return names_file(mapping->path) && mapping->offset == 0 && !mapping->shared &&
           (!target->modules.count || mapping->start >= VEC_LAST(&target->modules)->end ||
            !mappings_share_file(mapping, &VEC_LAST(&target->modules)->state->mapping)) &&
           code_file_end(target, mapping);
}

/* A module that an earlier call found keeps its state, and so its images. */
static void add_or_keep(struct target *target, const struct target *earlier,
                        const struct mapping *mapping)
{
    const struct module *known = target_module_at(earlier, mapping->start);
    if (known && known->state->from_sidecar)
        return;
    if (known && known->start == mapping->start &&
        mappings_share_file(mapping, &known->state->mapping))
        VEC_PUSH(&target->modules, *known);
    else
        add_module(target, mapping->path, mapping->start);
}

void modules_discover(struct target *target, const struct module_sources *sources)
{
    module_store_open(target, sources);
    struct target earlier = {.modules = target->modules};
    memset(&target->modules, 0, sizeof target->modules);
    bool files_listed = false;
    VEC_EACH (mapping, &target->mappings) {
        files_listed |= names_file(mapping->path);
        if (may_start_module(target, mapping))
            add_or_keep(target, &earlier, mapping);
    }
    if (!files_listed && !earlier.modules.count)
        add_from_link_map(target);
    const uint64_t vdso = target_auxv(target, AT_SYSINFO_EHDR);
    const struct module *known = target_module_at(&earlier, vdso);
    if (vdso && !(known && known->start == vdso && known->state->from_sidecar))
        add_module(target, "[vdso]", vdso);
    VEC_EACH (module, &earlier.modules)
        if (module->state->from_sidecar)
            VEC_PUSH(&target->modules, *module);
    VEC_FREE(&earlier.modules);
    modules_settle(target);
}

void modules_identity_ranges(const struct target *target, range_set *out)
{
    VEC_EACH (module, &target->modules) {
        const struct module_state *state = module->state;
        if (!state->mapped.header.type)
            continue;
        const bool is_vdso = !names_file(module->path);
        ranges_add(out, module->start,
                   is_vdso
                       ? MAX(module->end, MIN(state->mapping.end, module->start + MAX_VDSO_SIZE))
                       : module->start + ELF_SIZE(state->mapped.header.wide, Ehdr));
        ranges_add(out, state->headers.start, state->headers.end);
        ranges_add(out, state->notes.start, state->notes.end);
    }
}
