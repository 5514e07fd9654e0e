/* dwfl_module_addrinfo scans a whole table for each address. A report looks up a few hundred of
 * libjvm's tens of thousands of functions, so here they are not sorted, only chained by page. */
#include "native/symbols/symbols.h"

#include "elf/elf_file.h"
#include "instructions/prologue.h"
#include "native/compressed.h"
#include "native/dw/cfi.h"

enum {
    PAGE_SHIFT = 10,
    MAX_PAGES = 1 << 23,
    MAX_FUNCTION_PAGES = 1 << 13,
    MAX_UNSIZED_REACH = 4096,
    EFFORT_TO_COMPARE = 64, /* Two aliases, against 1 for any other symbol. */
    EFFORT_PER_PAYMENT = 1 << 14,
    MAX_COMPARED_NAME = 1024,
};

/* In the order in which they are asked for a name. */
enum symbol_source {
    SYMBOLS_SIDECAR,
    SYMBOLS_FILE,
    SYMBOLS_DEBUG_FILE,
    SYMBOLS_EMBEDDED,
    SYMBOLS_DYNAMIC,
    SYMBOL_SOURCE_COUNT
};

struct chained_symbol {
    uint64_t start;
    uint32_t size, name, next;
    bool is_local;
};

struct symbol_table {
    const struct elf_image *file; /* NULL if this source has no functions. */
    struct span strings;
    VEC(struct chained_symbol) symbols;
    uint32_t *pages; /* For each, one more than the index of its chain's head. */
    uint64_t first_page, page_count;
    uint64_t reach; /* No function extends further from its start. */
};

struct symbol_sources {
    struct symbol_table tables[SYMBOL_SOURCE_COUNT];
    size_t tried;
};

/* Takes the module's functions from the file's section of that type. */
static void load_table(struct symbol_table *table, struct native_module *module,
                       const struct elf_image *image, uint32_t type)
{
    const struct elf_file *file = &image->elf;
    const struct module *mapped = module->mapped;
    const struct range extent = {mapped->start - mapped->bias, mapped->end - mapped->bias};
    const struct elf_section *section = elf_file_section_of_type(file, type);
    if (!section || extent.end <= extent.start)
        return;
    *table = (struct symbol_table){
        .strings = elf_file_strings(file, section),
        .reach = MAX_UNSIZED_REACH,
        .first_page = extent.start >> PAGE_SHIFT,
        .page_count = MIN(((extent.end - extent.start) >> PAGE_SHIFT) + 2, MAX_PAGES)};
    const size_t count = elf_symbol_count(file, section);
    if (!native_module_reserve(module, "a symbol table",
                               count * sizeof *table->symbols.items +
                                   table->page_count * sizeof *table->pages))
        return;
    table->pages = xcalloc(table->page_count, sizeof *table->pages);
    VEC_RESERVE(&table->symbols, count);
    for (size_t i = 0; i < count; i++) {
        const Elf64_Sym symbol = elf_symbol_at(file, section, i);
        const uint64_t page = (symbol.st_value >> PAGE_SHIFT) - table->first_page;
        if (!elf_symbol_is_function(file, &symbol) || page >= table->page_count)
            continue;
        VEC_PUSH(&table->symbols,
                 (struct chained_symbol){symbol.st_value, (uint32_t)MIN(symbol.st_size, UINT32_MAX),
                                         symbol.st_name, table->pages[page],
                                         ELF64_ST_BIND(symbol.st_info) == STB_LOCAL});
        table->reach = MAX(table->reach, symbol.st_size);
        table->pages[page] = (uint32_t)table->symbols.count;
    }
    table->file = table->symbols.count ? image : NULL;
}

void symbols_close(struct native_module *module)
{
    for (size_t i = 0; module->symbols && i < SYMBOL_SOURCE_COUNT; i++) {
        VEC_FREE(&module->symbols->tables[i].symbols);
        free(module->symbols->tables[i].pages);
    }
}

static const char *name_of(const struct symbol_table *table, const struct chained_symbol *symbol)
{
    return symbol->name < table->strings.size ? (const char *)table->strings.data + symbol->name
                                              : "";
}

/* Fewer leading underscores come first, then a shorter name, not counting its version. */
static uint64_t rank_of(const char *name)
{
    const char *version = memchr(name, '@', strnlen(name, MAX_COMPARED_NAME));
    uint64_t underscores = 0;
    while (underscores < MAX_COMPARED_NAME && name[underscores] == '_')
        underscores++;
    return underscores << 32 |
           (version ? (size_t)(version - name) : strnlen(name, MAX_COMPARED_NAME));
}

/* Among aliases, the one that a programmer would write; the order of the table must not matter. */
static bool is_better(const struct symbol_table *table, const struct chained_symbol *symbol,
                      const struct chained_symbol *best)
{
    if (!best || symbol->start != best->start)
        return !best || symbol->start > best->start;
    if (symbol->is_local != best->is_local)
        return best->is_local;
    const char *name = name_of(table, symbol), *other = name_of(table, best);
    const int order = compare_u64(rank_of(name), rank_of(other));
    return (order ? order : strncmp(name, other, MAX_COMPARED_NAME)) < 0;
}

/* The function that holds the address, or else the one just below it if that has no size. */
static bool search_table(const struct symbol_table *table, struct native_module *module,
                         uint64_t address, struct symbol *out)
{
    const uint64_t last = (address >> PAGE_SHIFT) - table->first_page;
    const struct chained_symbol *sized = NULL, *nearest = NULL;
    const uint64_t pages = MIN((table->reach >> PAGE_SHIFT) + 1, MAX_FUNCTION_PAGES);
    uint64_t effort = 0;
    for (uint64_t back = 0;
         table->file && last < table->page_count && back <= MIN(last, pages) && !sized; back++) {
        for (uint32_t i = table->pages[last - back]; i; i = table->symbols.items[i - 1].next) {
            const struct chained_symbol *symbol = &table->symbols.items[i - 1];
            const bool is_alias = (nearest && nearest->start == symbol->start) ||
                                  (sized && sized->start == symbol->start);
            effort += is_alias ? EFFORT_TO_COMPARE : 1;
            if (effort >= EFFORT_PER_PAYMENT &&
                !native_module_spend(module, "symbol table", effort))
                return false;
            effort %= EFFORT_PER_PAYMENT;
            if (symbol->start > address)
                continue;
            if (address - symbol->start < symbol->size && is_better(table, symbol, sized))
                sized = symbol;
            if (is_better(table, symbol, nearest))
                nearest = symbol;
        }
    }
    if (!sized && nearest && !nearest->size && address - nearest->start < MAX_UNSIZED_REACH)
        sized = nearest;
    if (sized)
        *out = (struct symbol){name_of(table, sized), sized->start, sized->size};
    return sized && out->name[0];
}

/* A sidecar has the names of the file that was mapped, but this machine may have that build
 * unstripped. Without a build id only the very same file would be accepted. */
static const struct elf_image *file_worth_reading(struct native_module *module)
{
    const struct elf_image *sidecar = native_module_image(module, IMAGE_SIDECAR);
    if (!sidecar)
        return native_module_best_image(module);
    return module->mapped->build_id.size || !module->symbols->tables[SYMBOLS_SIDECAR].file
               ? native_module_image(module, IMAGE_FILE)
               : NULL;
}

static const struct elf_image *file_of(struct native_module *module, enum symbol_source source)
{
    switch (source) {
    case SYMBOLS_SIDECAR:
        return native_module_image(module, IMAGE_SIDECAR);
    case SYMBOLS_FILE:
        return file_worth_reading(module);
    case SYMBOLS_DEBUG_FILE:
        return native_module_debug_file(module);
    case SYMBOLS_EMBEDDED:
        return compressed_mini_debug_file(module);
    default:
        return native_module_best_image(module);
    }
}

static const struct symbol_table *table_of(struct native_module *module, enum symbol_source source)
{
    if (!module->symbols)
        module->symbols = arena_alloc(&module->native->arena, sizeof *module->symbols);
    struct symbol_table *table = &module->symbols->tables[source];
    if (source == module->symbols->tried) {
        module->symbols->tried++;
        const struct elf_image *file = file_of(module, source);
        if (file)
            load_table(table, module, file, source == SYMBOLS_DYNAMIC ? SHT_DYNSYM : SHT_SYMTAB);
    }
    return table;
}

/* Assembly often gives no size, and what follows it may have lost its name. */
static bool unsized_reaches(struct native_module *module, const struct symbol *symbol,
                            uint64_t address)
{
    if (address == symbol->start)
        return true;
    if (native_module_code_section(module, symbol->start) !=
        native_module_code_section(module, address))
        return false;
    const struct cfi_rule *rule = cfi_rule_at(module, address);
    if (rule->found)
        return rule->function_start <= symbol->start;
    /* The address is an instruction's first byte, or a call's last. */
    const struct range code = {symbol->start, module->mapped->end};
    const struct target *target = module->native->target;
    return prologue_reaches(target->arch, &target->memory, code, address) ||
           prologue_reaches(target->arch, &target->memory, code, address + 1);
}

bool symbols_find(struct native_module *module, uint64_t address, struct symbol *out)
{
    const uint64_t bias = module->mapped->bias;
    for (enum symbol_source source = 0; source < SYMBOL_SOURCE_COUNT; source++) {
        if (!search_table(table_of(module, source), module, address - bias, out))
            continue;
        out->start += bias;
        /* The last two tables leave functions out by design. */
        if (out->size || out->start == address ||
            (source < SYMBOLS_EMBEDDED && unsized_reaches(module, out, address)))
            return true;
    }
    /* In any table and at any distance, a symbol at the start of an FDE has the FDE's extent. */
    const struct cfi_rule *rule = cfi_rule_at(module, address);
    const uint64_t start = rule->function_start - bias;
    for (enum symbol_source source = 0; rule->found && source < SYMBOL_SOURCE_COUNT; source++) {
        if (search_table(table_of(module, source), module, start, out) && out->start == start &&
            !out->size) {
            out->start += bias;
            return true;
        }
    }
    return false;
}

static const char *remedy_for(const struct native_module *module)
{
    if (module->mapped->path[0] == '[')
        return NULL;
    if (!module->images[IMAGE_SIDECAR] && !module->images[IMAGE_FILE] &&
        !module->downloaded.bytes.data)
        return module->mapped->is_executable
                   ? "pass the same build of the program with --exe FILE"
                   : "pass --sysroot DIR, a copy of the files that the process had";
    if (!module->mapped->build_id.size || module->native->options.debuginfod)
        return "install its debug package, or pass --debug-dir DIR";
    return "install its debug package, or pass --debug-dir DIR or --debuginfod";
}

static const char *place_of(const struct native_module *module, const struct elf_image *file)
{
    if (file == module->images[IMAGE_SIDECAR])
        return "the sidecar";
    if (file == &module->mini_debug)
        return "its .gnu_debugdata section";
    return file->path ? file->path : "the core";
}

void symbols_explain(const struct native_module *module, struct arena *arena,
                     struct module_summary *out)
{
    static const char *const WORDS[] = {"sidecar",       "symtab", "debug-file",
                                        "minidebuginfo", "dynsym", "none"};
    if (!module->symbols)
        return;
    size_t source = 0;
    while (source < SYMBOL_SOURCE_COUNT && !module->symbols->tables[source].file)
        source++;
    const struct elf_image *file =
        source < SYMBOL_SOURCE_COUNT ? module->symbols->tables[source].file : NULL;
    const bool has_all = source < SYMBOLS_DYNAMIC;
    const char *search = module_search_log(module->mapped);
    out->symbols = file && file == module->images[IMAGE_MEMORY] ? "core" : WORDS[source];
    out->detail = arena_printf(arena, "%s%s%s%s%s%s",
                               has_all ? "function names from "
                               : file  ? "only exported names, from "
                                       : "no names",
                               file ? place_of(module, file) : "",
                               has_all || module->mapped->path[0] == '['
                                   ? ""
                                   : "; no debug file matches, beside it or in the debug folders",
                               module->debug_log ? module->debug_log : "", search ? "; " : "",
                               search ? search : "");
    out->remedy = has_all ? NULL : remedy_for(module);
}
