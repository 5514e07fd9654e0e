#include "native/symbols.h"

#include "native/debug_file.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

enum { MAX_NAME = 4096 };

static bool add_table(struct library *library, const struct opened_elf *file, const char *section,
                      const char *source)
{
    const struct module *module = library->module;
    Elf_Scn *found = opened_elf_section(file, section);
    if (!found ||
        !symbol_table_init(&library->tables[library->tables[0].pages != NULL], file->elf, found,
                           module->start - module->bias, module->end - module->bias))
        return false;
    if (!library->symbol_source) {
        library->symbol_source = source;
        library->symbol_path = file->path;
    }
    return true;
}

static void load_symbols(struct library *library)
{
    const struct opened_elf *sidecar = library_image(library, IMAGE_SIDECAR);
    /* A sidecar has the file's own table, if it had one. */
    if (add_table(library, sidecar ? sidecar : library_image(library, IMAGE_FILE), ".symtab",
                  sidecar ? "sidecar" : "symtab") ||
        add_table(library, debug_file_of(library), ".symtab", "debug-file"))
        return;
    /* MiniDebugInfo leaves out what the dynamic symbols have. */
    add_table(library, debug_file_embedded(library), ".symtab", "minidebuginfo");
    const struct opened_elf *best = library_best_image(library);
    if (!add_table(library, best, ".dynsym",
                   best == &library->images[IMAGE_MEMORY] ? "core" : "dynsym") &&
        !library->symbol_source)
        library->symbol_source = "none";
}

bool symbols_find(struct library *library, uint64_t address, struct symbol *out)
{
    if (!library->symbol_source)
        load_symbols(library);
    const uint64_t bias = library->module->bias;
    library->tables[0].is_complete &= library->mini_debug.elf == NULL;
    for (size_t i = 0; i < ARRAY_SIZE(library->tables); i++) {
        if (symbol_table_find(&library->tables[i], address - bias, out)) {
            out->start += bias;
            return true;
        }
    }
    return false;
}

void symbols_explain(struct library *library, struct arena *arena, struct report_module *out)
{
    if (!library->symbol_source)
        return;
    const bool has_all = library->tables[0].is_complete || library->mini_debug.elf;
    const bool has_file = library->images[IMAGE_SIDECAR].elf || library->images[IMAGE_FILE].elf;
    const char *search = module_search_log(library->module);
    const char *place = library->symbol_path                 ? library->symbol_path
                        : library->images[IMAGE_SIDECAR].elf ? "the sidecar"
                                                             : "the core";
    out->symbols = library->symbol_source;
    out->detail = arena_printf(
        arena, "%s %s%s%s%s%s",
        has_all                    ? "all function names, from"
        : library->tables[0].pages ? "only exported names, from"
                                   : "no names in",
        place, has_all ? "" : "; no debug file matches, beside it or in the debug folders",
        library->debug_log ? library->debug_log : "", search ? "; " : "", search ? search : "");
    if (has_all || library->module->path[0] == '[')
        return;
    if (!has_file)
        out->remedy = library->module->is_executable
                          ? "pass the same build of the program with --exe FILE"
                          : "pass --sysroot DIR, a copy of the files that the process had";
    else
        out->remedy = "install its debug package, or pass --debug-dir DIR or --debuginfod";
}

struct demangling {
    char text[MAX_NAME];
    size_t length;
    jmp_buf too_long;
};

/* A short name can expand without end, and the demangler has no other way to be stopped. */
static void append_piece(const char *piece, size_t length, void *context)
{
    struct demangling *demangling = context;
    if (length > sizeof demangling->text - demangling->length)
        longjmp(demangling->too_long, 1);
    memcpy(demangling->text + demangling->length, piece, length);
    demangling->length += length;
}

static bool demangle(const char *name, struct demangling *out)
{
    if (setjmp(out->too_long))
        return false;
    out->length = 0;
    /* Rust's older scheme is also valid C++. */
    if (rust_demangle_callback(name, DMGL_PARAMS | DMGL_ANSI, append_piece, out))
        return true;
    out->length = 0;
    return cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_ANSI, append_piece, out);
}

const char *symbols_demangle(struct arena *arena, const char *name)
{
    const char *bare = arena_string(arena, name, MIN(strcspn(name, "@"), MAX_NAME));
    struct demangling demangling;
    return demangle(bare, &demangling) ? arena_string(arena, demangling.text, demangling.length)
                                       : bare;
}
