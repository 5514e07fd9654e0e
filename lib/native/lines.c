#include "native/lines.h"

#include "native/debug_file.h"
#include "native/line_index.h"
#include "native/unpack.h"

#include <dwarf.h>

static struct line_index *open_lines(struct library *library, const struct elf_image *file)
{
    if (!unpack_find_dwarf(file, "info"))
        return NULL;
    const struct elf_section *link = elf_image_section(file, ".gnu_debugaltlink");
    const struct elf_image *shared = link ? debug_file_shared(library, file, link->bytes) : NULL;
    return shared || !link ? line_index_open(library, file, shared) : NULL;
}

/* A sidecar keeps only the header of DWARF that is too large for it. */
static const struct elf_image *image_with_own_dwarf(struct library *library)
{
    const struct elf_image *image = library_best_image(library);
    if (image)
        VEC_EACH (section, &image->elf.sections)
            if (!section->bytes.data && (strcmp(section->name, ".debug_info") == 0 ||
                                         strcmp(section->name, ".zdebug_info") == 0))
                return library_image(library, IMAGE_FILE);
    return image;
}

static struct line_index *find_lines(struct library *library, bool search)
{
    if (!library->sought_own_lines)
        library->own_lines = open_lines(library, image_with_own_dwarf(library));
    library->sought_own_lines = true;
    if (library->own_lines || !search)
        return library->own_lines;
    if (!library->sought_other_lines) {
        library->sought_other_lines = true;
        library->other_lines = open_lines(library, library_image(library, IMAGE_FILE));
        if (!library->other_lines)
            library->other_lines = open_lines(library, debug_file_of(library));
    }
    return library->other_lines;
}

static uint32_t number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(die, name, &attribute), &value);
    return (uint32_t)value;
}

static const char *name_of(const struct library *library, Dwarf_Die *die, struct arena *arena)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    if (!name)
        name = dwarf_diename(die);
    return name ? demangle_name(&library->native->demangler, arena, name) : NULL;
}

static void set_place(struct report_frame *frame, struct arena *arena, const char *file,
                      uint32_t line)
{
    frame->file = file ? copy_name(arena, file) : NULL;
    frame->line = file ? line : 0;
}

void lines_expand(struct library *library, uint64_t address, bool search,
                  struct report_frame function, struct arena *arena, frame_list *out)
{
    struct line_index *index = find_lines(library, search);
    Dwarf_Die unit, scopes[MAX_SCOPE_DEPTH];
    const uint64_t bias = library->module->bias;
    address -= bias;
    size_t count;
    if (!index || !line_index_find(index, address, &unit, scopes, &count)) {
        VEC_PUSH(out, function);
        return;
    }
    Dwarf_Addr start;
    if (count && !function.function && dwarf_lowpc(scopes, &start) == 0 &&
        (function.function = name_of(library, scopes, arena)))
        function.offset = function.pc - bias - start;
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
        inlined.function = name_of(library, &scopes[count], arena);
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
