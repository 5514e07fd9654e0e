#include "native/symbols.h"

#include "native/debug_file.h"
#include "native/dw/cfi.h"
#include "native/prologue.h"

/* A sidecar has the names of the file that was mapped, but this machine may have that build
 * unstripped. Without a build id only the very same file would be accepted. */
static const struct elf_image *file_worth_reading(struct library *library)
{
    const struct elf_image *sidecar = library_image(library, IMAGE_SIDECAR);
    if (!sidecar)
        return library_best_image(library);
    return library->module->build_id.size || !library->tables[SYMBOLS_SIDECAR].pages
               ? library_image(library, IMAGE_FILE)
               : NULL;
}

static const struct elf_image *file_of(struct library *library, enum symbol_source source)
{
    switch (source) {
    case SYMBOLS_SIDECAR:
        return library_image(library, IMAGE_SIDECAR);
    case SYMBOLS_FILE:
        return file_worth_reading(library);
    case SYMBOLS_DEBUG_FILE:
        return debug_file_of(library);
    case SYMBOLS_EMBEDDED:
        return debug_file_embedded(library);
    default:
        return library_best_image(library);
    }
}

static const struct symbol_table *table_of(struct library *library, enum symbol_source source)
{
    if (source == library->sources_tried) {
        library->sources_tried++;
        const struct elf_image *file = file_of(library, source);
        if (file && symbol_table_init(&library->tables[source], library, &file->elf,
                                      source == SYMBOLS_DYNAMIC ? SHT_DYNSYM : SHT_SYMTAB))
            library->table_files[source] = file;
    }
    return &library->tables[source];
}

/* Assembly often gives no size, and what follows it may have lost its name. */
static bool unsized_reaches(struct library *library, const struct symbol *symbol, uint64_t address)
{
    if (address == symbol->start)
        return true;
    if (library_code_section(library, symbol->start) != library_code_section(library, address))
        return false;
    const struct cfi_rule *rule = cfi_rule_at(library, address);
    if (rule->found)
        return rule->function_start <= symbol->start;
    /* The address is an instruction's first byte, or a call's last. */
    const struct range code = {symbol->start, library->module->end};
    return prologue_reaches(library->native->target, code, address) ||
           prologue_reaches(library->native->target, code, address + 1);
}

bool symbols_find(struct library *library, uint64_t address, struct symbol *out)
{
    const uint64_t bias = library->module->bias;
    for (enum symbol_source source = 0; source < SYMBOL_SOURCE_COUNT; source++) {
        if (!symbol_table_find(table_of(library, source), library, address - bias, out))
            continue;
        out->start += bias;
        /* The last two tables leave functions out by design. */
        if (out->size || out->start == address ||
            (source < SYMBOLS_EMBEDDED && unsized_reaches(library, out, address)))
            return true;
    }
    /* In any table and at any distance, a symbol at the start of an FDE has the FDE's extent. */
    const struct cfi_rule *rule = cfi_rule_at(library, address);
    const uint64_t start = rule->function_start - bias;
    for (enum symbol_source source = 0; rule->found && source < SYMBOL_SOURCE_COUNT; source++) {
        if (symbol_table_find(table_of(library, source), library, start, out) &&
            out->start == start && !out->size) {
            out->start += bias;
            return true;
        }
    }
    return false;
}

static const char *remedy_for(const struct library *library)
{
    if (library->module->path[0] == '[')
        return NULL;
    if (!library->images[IMAGE_SIDECAR] && !library->images[IMAGE_FILE] &&
        !library->downloaded.bytes.data)
        return library->module->is_executable
                   ? "pass the same build of the program with --exe FILE"
                   : "pass --sysroot DIR, a copy of the files that the process had";
    if (!library->module->build_id.size || library->native->options.debuginfod)
        return "install its debug package, or pass --debug-dir DIR";
    return "install its debug package, or pass --debug-dir DIR or --debuginfod";
}

static const char *place_of(const struct library *library, const struct elf_image *file)
{
    if (file == library->images[IMAGE_SIDECAR])
        return "the sidecar";
    if (file == &library->mini_debug)
        return "its .gnu_debugdata section";
    return file->path ? file->path : "the core";
}

void symbols_explain(const struct library *library, struct arena *arena, struct report_module *out)
{
    static const char *const WORDS[] = {"sidecar",       "symtab", "debug-file",
                                        "minidebuginfo", "dynsym", "none"};
    if (!library->sources_tried)
        return;
    size_t source = 0;
    while (source < SYMBOL_SOURCE_COUNT && !library->table_files[source])
        source++;
    const struct elf_image *file =
        source < SYMBOL_SOURCE_COUNT ? library->table_files[source] : NULL;
    const bool has_all = source < SYMBOLS_DYNAMIC;
    const char *search = module_search_log(library->module);
    out->symbols = file && file == library->images[IMAGE_MEMORY] ? "core" : WORDS[source];
    out->detail = arena_printf(arena, "%s%s%s%s%s%s",
                               has_all ? "function names from "
                               : file  ? "only exported names, from "
                                       : "no names",
                               file ? place_of(library, file) : "",
                               has_all || library->module->path[0] == '['
                                   ? ""
                                   : "; no debug file matches, beside it or in the debug folders",
                               library->debug_log ? library->debug_log : "", search ? "; " : "",
                               search ? search : "");
    out->remedy = has_all ? NULL : remedy_for(library);
}
