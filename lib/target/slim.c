/* A module reduced to what unwinding and naming need. Sections keep their numbers. */
#include "target/module_state.h"

#define MAX_IMAGE_CONTENTS (256 * MIB)

struct symbol {
    uint64_t value, size;
    size_t index;
};

typedef VEC(struct symbol) symbol_list;

static bool is_one_of(const char *name, const char *const *names)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names;
}

static bool is_always_kept(const struct elf_section *section)
{
    static const char *const names[] = {".eh_frame",     ".eh_frame_hdr",  ".debug_frame",
                                        ".zdebug_frame", ".gnu_debugdata", ".gnu_debuglink",
                                        ".dynstr",       UNCOVERED_CODE,   NULL};
    return is_one_of(section->name, names) || section->type == SHT_DYNSYM ||
           section->type == SHT_HASH || section->type == SHT_GNU_HASH ||
           (section->type == SHT_NOTE && section->flags & SHF_ALLOC);
}

static bool is_line_dwarf(const struct elf_section *section)
{
    static const char *const names[] = {LINE_DWARF_SECTIONS, ".gnu_debugaltlink", NULL};
    return is_one_of(section->name, names);
}

static size_t first_pc_from(const address_list *pcs, uint64_t address)
{
    return address ? sorted_count_up_to(pcs->items, pcs->count, sizeof address, 0, address - 1) : 0;
}

/* Keeps those that cover a pc, and the nearest below each: it may have no size, or end the reach
 * of one that has none. */
static void keep_needed(symbol_list *symbols, const address_list *pcs)
{
    AUTO_FREE uint64_t *nearest = xcalloc(pcs->count + 1, sizeof *nearest);
    VEC_EACH (symbol, symbols) {
        uint64_t *best = &nearest[first_pc_from(pcs, symbol->value)];
        *best = MAX(*best, symbol->value);
    }
    size_t kept = 0;
    VEC_EACH (symbol, symbols) {
        const size_t pc = first_pc_from(pcs, symbol->value);
        if (pc < pcs->count &&
            (symbol->value == nearest[pc] || pcs->items[pc] - symbol->value < symbol->size))
            symbols->items[kept++] = *symbol;
    }
    symbols->count = kept;
}

static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *first = left, *second = right;
    return first->value != second->value ? compare_u64(first->value, second->value)
                                         : compare_u64(first->index, second->index);
}

static bool make_symbols(const struct elf_file *file, const address_list *pcs, byte_buffer *entries,
                         byte_buffer *names)
{
    const struct elf_section *table = elf_file_section_of_type(file, SHT_SYMTAB);
    if (!table)
        return false;
    const bool wide = file->header.wide;
    symbol_list symbols = {0};
    for (size_t i = 0; i < elf_symbol_count(file, table); i++) {
        const Elf64_Sym symbol = elf_symbol_at(file, table, i);
        if (elf_symbol_is_function(file, &symbol))
            VEC_PUSH(&symbols, (struct symbol){symbol.st_value, symbol.st_size, i});
    }
    if (pcs)
        keep_needed(&symbols, pcs);
    VEC_SORT(&symbols, compare_symbols);
    elf_append_symbol(entries, wide, (GElf_Sym){0});
    byte_buffer_append(names, NULL, 1);
    const struct span strings = elf_file_strings(file, table);
    VEC_EACH (symbol, &symbols) {
        GElf_Sym entry = elf_symbol_at(file, table, symbol->index);
        struct cursor cursor = cursor_at(strings, entry.st_name);
        const char *name = cursor_string(&cursor);
        /* Names may share their bytes, but in no real file to this extent. */
        if (!name || names->count > 8 * (uint64_t)strings.size)
            break;
        entry.st_name = (uint32_t)names->count;
        elf_append_symbol(entries, wide, entry);
        byte_buffer_append(names, name, strlen(name) + 1);
    }
    VEC_FREE(&symbols);
    return true;
}

static void add_symbol_sections(struct elf_file *slim, const byte_buffer *entries,
                                const byte_buffer *names)
{
    const struct elf_section table = {.name = ".symtab",
                                      .type = SHT_SYMTAB,
                                      .link = (uint32_t)slim->sections.count + 1,
                                      .info = 1,
                                      .alignment = 8,
                                      .entry_size = ELF_SIZE(slim->header.wide, Sym),
                                      .bytes = {entries->items, entries->count}};
    VEC_PUSH(&slim->sections, table);
    VEC_PUSH(&slim->sections, (struct elf_section){.name = ".strtab",
                                                   .type = SHT_STRTAB,
                                                   .bytes = {names->items, names->count}});
}

/* The one that was set, or else the system's by build id. The caller unmaps it in any case. */
static bool map_debug_file(const struct module *module, struct elf_image *out)
{
    const char *known = module->state->debug_path;
    if (!known && !module->build_id.size)
        return false;
    AUTO_FREE char *path =
        known ? xstrdup(known) : elf_debug_path("/usr/lib/debug", module->build_id);
    struct stat status;
    AUTO_CLOSE const int fd = file_open_regular(path, &status);
    return fd >= 0 && elf_image_map(out, fd) &&
           (known || elf_image_has_build_id(out, module->build_id));
}

static const struct elf_image *best_source(const struct target *target, struct module *module)
{
    for (enum image_origin origin = IMAGE_SIDECAR; origin <= IMAGE_MEMORY; origin++) {
        const struct elf_image *image = module_image(target, module, origin);
        if (image && image->elf.sections.count && image->elf.sections.count < SHN_LORESERVE / 2)
            return image;
    }
    return NULL;
}

static uint64_t copy_sections(const struct elf_file *source, const struct slim_request *request,
                              struct elf_file *slim)
{
    uint64_t dwarf_size = 0, total = 0;
    VEC_EACH (section, &source->sections)
        dwarf_size += is_line_dwarf(section) ? section->bytes.size : 0;
    const bool with_dwarf = dwarf_size <= request->dwarf_limit;
    VEC_EACH (section, &source->sections) {
        VEC_PUSH(&slim->sections, *section);
        if (total + section->bytes.size <= MAX_IMAGE_CONTENTS &&
            (is_always_kept(section) || (with_dwarf && is_line_dwarf(section)) ||
             (request->keep_constants && strcmp(section->name, ".rodata") == 0)))
            total += section->bytes.size;
        else if (section->type == SHT_SYMTAB || section->type == SHT_STRTAB)
            *VEC_LAST(&slim->sections) = (struct elf_section){.name = ""}; /* They are made anew. */
        else
            VEC_LAST(&slim->sections)->bytes = (struct span){NULL, 0};
    }
    return with_dwarf ? dwarf_size : 0;
}

uint64_t module_write_slim(const struct target *target, struct module *module,
                           const struct slim_request *request, byte_buffer *out)
{
    const struct elf_image *image = best_source(target, module);
    if (!image)
        return 0;
    const struct elf_file *source = &image->elf;
    struct elf_file slim = {.header = source->header, .segments = source->segments};
    const uint64_t dwarf_size = copy_sections(source, request, &slim);

    byte_buffer entries = {0}, names = {0};
    struct elf_image debug = {0};
    if (make_symbols(source, request->pcs, &entries, &names) ||
        (map_debug_file(module, &debug) &&
         make_symbols(&debug.elf, request->pcs, &entries, &names)))
        add_symbol_sections(&slim, &entries, &names);
    elf_image_unmap(&debug);
    if (image != &module->state->images[IMAGE_SIDECAR])
        slim_add_uncovered_code(target, module, source, &slim);
    elf_file_write_slim(&slim, out);
    VEC_FREE(&entries);
    VEC_FREE(&names);
    VEC_FREE(&slim.sections);
    return dwarf_size;
}
