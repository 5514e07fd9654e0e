#include "target/module_state.h"

#define DELETED " (deleted)"

enum {
    MAX_CANDIDATES = 4 * MAX_MODULES,
    MAX_PLACED_BY_FILE = 1024, /* Each is a search that cannot wait for the module's first use. */
    MAX_VDSO_SIZE = 256 * 1024,
};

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
static bool place_by_file(const struct target *target, struct module *module,
                          const struct mapping *first)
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
    if (is_no_module || target->modules.count >= MAX_PLACED_BY_FILE ||
        (first->path && module->end <= first->end))
        return false;
    const struct elf_image *file = module_image(target, module, IMAGE_FILE);
    if (file)
        module_place(target, module, &file->elf);
    return true;
}

void modules_add(struct target *target, const char *path, uint64_t start)
{
    struct module_store *store = target->module_store;
    const struct mapping *first = mappings_find(&target->mappings, start);
    if (!first)
        return;
    if (target->modules.count >= MAX_MODULES || store->states.count >= MAX_CANDIDATES) {
        report_warn(&target->findings,
                    "the limit of %d modules was reached; frames in the others have no names",
                    MAX_MODULES);
        target->findings.incomplete = true;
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

static int compare_modules(const void *left, const void *right)
{
    return compare_u64(((const struct module *)left)->start, ((const struct module *)right)->start);
}

void modules_settle(struct target *target)
{
    VEC_SORT(&target->modules, compare_modules);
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

static bool may_start_module(const struct target *target, const struct mapping *mapping)
{
    return names_file(mapping->path) && mapping->offset == 0 && !mapping->shared &&
           (!target->modules.count || mapping->start >= VEC_LAST(&target->modules)->end ||
            !mappings_share_file(mapping, &VEC_LAST(&target->modules)->state->mapping)) &&
           code_file_end(target, mapping);
}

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
        modules_add(target, mapping->path, mapping->start);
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
        modules_from_link_map(target);
    const uint64_t vdso = target_auxv(target, AT_SYSINFO_EHDR);
    const struct module *known = target_module_at(&earlier, vdso);
    if (vdso && !(known && known->start == vdso && known->state->from_sidecar))
        modules_add(target, "[vdso]", vdso);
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
