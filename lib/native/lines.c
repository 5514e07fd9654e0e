#include "native/lines.h"

#include "native/debug_file.h"
#include "native/symbols.h"

#include <dwarf.h>

enum { MAX_SCOPE_DEPTH = 256, MAX_UNITS = 1 << 20 };

static bool open_dwarf(struct library *library, const struct opened_elf *file)
{
    if (!opened_elf_section(file, ".debug_info") && !opened_elf_section(file, ".zdebug_info"))
        return false;
    /* Left to itself, libdw would open whatever path the file names. */
    const bool needs_shared = opened_elf_section(file, ".gnu_debugaltlink") != NULL;
    const struct opened_elf *shared = needs_shared ? debug_file_shared(library, file) : NULL;
    if (shared && !library->shared_dwarf)
        library->shared_dwarf = dwarf_begin_elf(shared->elf, DWARF_C_READ, NULL);
    if (needs_shared && !library->shared_dwarf)
        return false;
    library->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    if (library->dwarf && needs_shared)
        dwarf_setalt(library->dwarf, library->shared_dwarf);
    return library->dwarf != NULL;
}

static Dwarf *find_dwarf(struct library *library, bool search)
{
    if (!library->sought_own_lines)
        open_dwarf(library, library_best_image(library));
    library->sought_own_lines = true;
    if (!search)
        return library->sought_any_lines ? NULL : library->dwarf;
    if (!library->dwarf && !library->sought_any_lines) {
        library->sought_any_lines = true;
        if (!open_dwarf(library, library_image(library, IMAGE_FILE)))
            open_dwarf(library, debug_file_of(library));
    }
    return library->dwarf;
}

static bool find_unit(Dwarf *dwarf, uint64_t address, Dwarf_Die *out)
{
    if (dwarf_addrdie(dwarf, address, out))
        return true;
    /* Clang writes no .debug_aranges. */
    Dwarf_CU *unit = NULL;
    for (size_t i = 0;
         i < MAX_UNITS && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, out, NULL) == 0; i++)
        if (dwarf_haspc(out, address) > 0)
            return true;
    return false;
}

/* The child whose code holds the address. Namespaces and classes have none, but hold functions. */
static bool find_child(Dwarf_Die *parent, uint64_t address, size_t depth, Dwarf_Die *out)
{
    Dwarf_Die child;
    for (bool more = depth < MAX_SCOPE_DEPTH && dwarf_child(parent, &child) == 0; more;
         more = dwarf_siblingof(&child, &child) == 0) {
        const int tag = dwarf_tag(&child);
        if ((tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ||
             tag == DW_TAG_lexical_block) &&
            dwarf_haspc(&child, address) > 0) {
            *out = child;
            return true;
        }
        if ((tag == DW_TAG_namespace || tag == DW_TAG_structure_type || tag == DW_TAG_module) &&
            find_child(&child, address, depth + 1, out))
            return true;
    }
    return false;
}

static uint32_t number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(die, name, &attribute), &value);
    return (uint32_t)value;
}

static const char *name_of(Dwarf_Die *die, struct arena *arena)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    if (!name)
        name = dwarf_diename(die);
    return name ? symbols_demangle(arena, name) : NULL;
}

static void set_place(struct report_frame *frame, struct arena *arena, const char *file,
                      uint32_t line)
{
    frame->file = arena_strdup(arena, file);
    frame->line = file ? line : 0;
}

void lines_expand(struct library *library, uint64_t address, bool search,
                  struct report_frame function, struct arena *arena, frame_list *out)
{
    Dwarf *dwarf = find_dwarf(library, search);
    Dwarf_Die unit, scopes[MAX_SCOPE_DEPTH];
    address -= library->module->bias;
    if (!dwarf || !find_unit(dwarf, address, &unit)) {
        VEC_PUSH(out, function);
        return;
    }
    size_t count = 0;
    while (count < MAX_SCOPE_DEPTH &&
           find_child(count ? &scopes[count - 1] : &unit, address, 0, &scopes[count]))
        count++;
    Dwarf_Line *row = dwarf_getsrc_die(&unit, address);
    int line = 0;
    dwarf_lineno(row, &line);
    set_place(&function, arena, row ? dwarf_linesrc(row, NULL, NULL) : NULL, (uint32_t)line);
    Dwarf_Files *files = NULL;
    dwarf_getsrcfiles(&unit, &files, NULL);
    while (count-- > 0) {
        if (dwarf_tag(&scopes[count]) != DW_TAG_inlined_subroutine)
            continue;
        struct report_frame inlined = function;
        inlined.function = name_of(&scopes[count], arena);
        inlined.offset = 0;
        inlined.inlined = true;
        if (inlined.function)
            VEC_PUSH(out, inlined);
        set_place(&function, arena,
                  dwarf_filesrc(files, number_of(&scopes[count], DW_AT_call_file), NULL, NULL),
                  number_of(&scopes[count], DW_AT_call_line));
    }
    VEC_PUSH(out, function);
}
