/* libdw has no limits of its own, and opens the paths that a file names. So each file's DWARF is
 * read in a sandbox, which answers an address with a list of `struct source_place`.
 *
 * libdw's own search for an address needs .debug_aranges, which clang omits, takes the code that a
 * linker discarded for code at address 0, and walks a whole unit for each address. */
#include "native/dw/lines.h"

#include "io/file.h"
#include "native/compressed.h"
#include "native/dw/elf_view.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum {
    MAX_SCOPE_DEPTH = 256,
    MAX_NESTING = 64,
    DISCARDED_BELOW = 2, /* Linkers move discarded code to 0, or to 1. */
    LACKS_DWO = 1,       /* The size of the answer that says so. */
    /* What a file earns for each byte that it takes when compressed. */
    BYTES_EARNED = 32,
    BYTES_PER_MICROSECOND = 4,
};

#define MAX_SECTION_SIZE (1024 * GIB) /* Keeps sums from overflowing. */

struct piece {
    uint64_t start, end;
    size_t owner; /* An index into the units, or a function's offset. */
};

typedef VEC(struct piece) piece_list;

struct unit {
    Dwarf_Die die;
    uint64_t discarded_end; /* Below it, the unit's line table mixes dead and live code. */
    bool is_indexed;
    Dwarf_Die
        tree; /* Holds its functions: the same, or its split unit. Zeroed if that is missing. */
    piece_list functions;
};

/* Its sandbox fills it in, and never frees it. */
struct reader {
    const struct native_module *module;
    const struct elf_image *image, *shared; /* The latter is its dwz file, or NULL. */
    bool is_open;
    Dwarf *dwarf;
    VEC(struct unit) units;
    piece_list pieces;
};

/* In an answer, each is followed by the function's name and the file's, which are empty if unknown.
 * Inlined calls come first. The last is the function that holds them. */
struct source_place {
    uint64_t function_start;
    uint64_t line;
};

static bool has_compressed_section(const struct elf_image *image)
{
    VEC_EACH (section, &image->elf.sections)
        if (compressed_inspect(image, section).is_compressed)
            return true;
    return false;
}

/* libdw would also unpack the sections that lines do not need, with zlib, and before 0.189 none
 * that zstd has packed. */
static Elf *open_unpacked(const struct native_module *module, const struct elf_image *image)
{
    static const char *const NAMES[] = {LINE_DWARF_SECTIONS};
    struct view_section sections[ARRAY_SIZE(NAMES)];
    struct packing packings[ARRAY_SIZE(NAMES)];
    for (size_t i = 0; i < ARRAY_SIZE(NAMES); i++) {
        const struct elf_section *section = compressed_find_section(image, NAMES[i]);
        packings[i] = section ? compressed_inspect(image, section) : (struct packing){0};
        sections[i] =
            (struct view_section){NAMES[i], .size = MIN(packings[i].size, MAX_SECTION_SIZE)};
    }
    size_t size;
    char *file = elf_view_create(module->native->target->arch, module->mapped, sections,
                                 ARRAY_SIZE(sections), &size);
    for (size_t i = 0; i < ARRAY_SIZE(NAMES); i++)
        if (sections[i].size && (sections[i].size != packings[i].size ||
                                 !compressed_unpack(&packings[i], sections[i].bytes)))
            sandbox_give_up();
    return elf_memory(file, size);
}

static Dwarf *open_dwarf(const struct native_module *module, const struct elf_image *image)
{
    Elf *elf = has_compressed_section(image)
                   ? open_unpacked(module, image)
                   : elf_memory((char *)image->bytes.data, image->bytes.size);
    return dwarf_begin_elf(elf, DWARF_C_READ, NULL);
}

static int compare_pieces(const void *left, const void *right)
{
    const struct piece *first = left, *second = right;
    return first->start != second->start ? compare_u64(first->start, second->start)
                                         : compare_u64(second->owner, first->owner);
}

static const struct piece *find_piece(const piece_list *pieces, uint64_t address)
{
    const size_t count = VEC_COUNT_UP_TO(pieces, start, address);
    return count && address < pieces->items[count - 1].end ? &pieces->items[count - 1] : NULL;
}

static void add_pieces(struct unit *unit, Dwarf_Die *die, size_t owner, piece_list *out)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        if (start < DISCARDED_BELOW)
            unit->discarded_end = MAX(unit->discarded_end, end);
        else if (start < end)
            VEC_PUSH(out, (struct piece){start, end, owner});
    }
}

static void open_reader(struct reader *reader)
{
    reader->is_open = true;
    reader->dwarf = open_dwarf(reader->module, reader->image);
    if (!reader->dwarf)
        sandbox_give_up();
    if (reader->shared)
        dwarf_setalt(reader->dwarf, open_dwarf(reader->module, reader->shared));
    Dwarf_CU *at = NULL;
    uint8_t type;
    struct unit unit = {0};
    while (dwarf_get_units(reader->dwarf, at, &at, NULL, &type, &unit.die, NULL) == 0) {
        if (type != DW_UT_compile && type != DW_UT_partial && type != DW_UT_skeleton)
            continue;
        VEC_PUSH(&reader->units, unit);
        add_pieces(VEC_LAST(&reader->units), &unit.die, reader->units.count - 1, &reader->pieces);
    }
    VEC_SORT(&reader->pieces, compare_pieces);
}

/* A lambda's code is described inside its class, inside the function that declares it. */
static void add_functions(struct unit *unit, Dwarf_Die *parent, size_t depth)
{
    Dwarf_Die child;
    for (bool more = depth < MAX_NESTING && dwarf_child(parent, &child) == 0; more;
         more = dwarf_siblingof(&child, &child) == 0) {
        switch (dwarf_tag(&child)) {
        case DW_TAG_subprogram:
            if (dwarf_hasattr(&child, DW_AT_low_pc) || dwarf_hasattr(&child, DW_AT_ranges))
                add_pieces(unit, &child, dwarf_dieoffset(&child), &unit->functions);
            add_functions(unit, &child, depth + 1);
            break;
        case DW_TAG_namespace:
        case DW_TAG_module:
        case DW_TAG_lexical_block:
        case DW_TAG_class_type:
        case DW_TAG_structure_type:
        case DW_TAG_union_type:
            add_functions(unit, &child, depth + 1);
            break;
        default:
            break;
        }
    }
}

static bool find_inner_scope(Dwarf_Die *parent, uint64_t address, Dwarf_Die *out)
{
    for (bool more = dwarf_child(parent, out) == 0; more; more = dwarf_siblingof(out, out) == 0) {
        const int tag = dwarf_tag(out);
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
            dwarf_haspc(out, address) > 0)
            return true;
    }
    return false;
}

/* With -gsplit-dwarf, functions are in a .dwo file. libdw opens it, and checks the unit's id. */
static Dwarf_Die find_tree(Dwarf_Die *unit)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr(unit, DW_AT_dwo_name, &attribute)
                                            ?: dwarf_attr(unit, DW_AT_GNU_dwo_name, &attribute));
    if (!name)
        return *unit;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    AUTO_FREE char *path = xasprintf("%s/%s", name[0] == '/' || !folder ? "" : folder, name);
    Dwarf_Die split = {0};
    struct stat status;
    sandbox_allow_files(true);
    AUTO_CLOSE const int fd = file_open_regular(path, &status);
    if (fd >= 0)
        dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
    sandbox_allow_files(false);
    return split;
}

/* The function that holds the address, and the blocks and inlined calls in it, from the outside in.
 * Returns their number. */
static size_t find_scopes(struct unit *unit, uint64_t address, Dwarf_Die scopes[MAX_SCOPE_DEPTH])
{
    if (!unit->is_indexed) {
        unit->is_indexed = true;
        unit->tree = find_tree(&unit->die);
        if (unit->tree.cu)
            add_functions(unit, &unit->tree, 0);
        VEC_SORT(&unit->functions, compare_pieces);
    }
    const struct piece *piece = find_piece(&unit->functions, address);
    size_t count = piece && dwarf_offdie(dwarf_cu_getdwarf(unit->tree.cu), piece->owner, scopes);
    while (count && count < MAX_SCOPE_DEPTH &&
           find_inner_scope(&scopes[count - 1], address, &scopes[count]))
        count++;
    return count;
}

static uint32_t number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(die, name, &attribute), &value);
    return (uint32_t)value;
}

static void put_name(byte_buffer *answer, const char *name)
{
    if (name)
        byte_buffer_append(answer, name, strnlen(name, MAX_NAME + 1));
    put_uint(answer, 0, 1);
}

/* `function` and `file` may be NULL. */
static void put_place(byte_buffer *answer, struct source_place place, Dwarf_Die *function,
                      const char *file)
{
    Dwarf_Attribute attribute;
    const char *name =
        dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
    byte_buffer_append(answer, &place, sizeof place);
    put_name(answer, name || !function ? name : dwarf_diename(function));
    put_name(answer, file);
}

/* Runs in the sandbox. The question is an address of the file; without one, it only opens it. */
static void answer_address(void *context, struct span question, byte_buffer *answer)
{
    struct reader *reader = context;
    if (!reader->is_open)
        open_reader(reader);
    const uint64_t address = span_uint(question, 0, sizeof address);
    const struct piece *piece = find_piece(&reader->pieces, address);
    if (!piece)
        return;
    struct unit *unit = &reader->units.items[piece->owner];
    Dwarf_Die scopes[MAX_SCOPE_DEPTH];
    const size_t count = find_scopes(unit, address, scopes);
    /* Without all of the inlined calls, a function would get a line that is another's. */
    if (!unit->tree.cu)
        put_uint(answer, 0, LACKS_DWO);
    if (!unit->tree.cu || count == MAX_SCOPE_DEPTH || address < unit->discarded_end)
        return;
    Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
    const char *file = row ? dwarf_linesrc(row, NULL, NULL) : NULL;
    int line = 0;
    dwarf_lineno(row, &line);
    struct source_place place = {.line = (uint32_t)line};
    Dwarf_Files *files = NULL;
    dwarf_getsrcfiles(&unit->die, &files, NULL);
    for (size_t i = count; i-- > 0;) {
        if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
            continue;
        put_place(answer, place, &scopes[i], file);
        file = dwarf_filesrc(files, number_of(&scopes[i], DW_AT_call_file), NULL, NULL);
        place.line = number_of(&scopes[i], DW_AT_call_line);
    }
    const bool has_start = count && dwarf_lowpc(scopes, &place.function_start) == 0;
    put_place(answer, place, has_start ? scopes : NULL, file);
}

static struct span ask(struct native_module *module, struct sandbox *sandbox, struct span question)
{
    static const char *const FAILURES[] = {
        [SANDBOX_OUT_OF_MEMORY] = "is past the limit on memory",
        [SANDBOX_OUT_OF_TIME] = "is past the limit on time",
        [SANDBOX_FAULTED] = "is damaged",
        [SANDBOX_NOT_STARTED] = "is not read, since no process could be started for that"};
    const struct span answer = sandbox_ask(sandbox, question);
    if (sandbox_state(sandbox) != SANDBOX_READY)
        native_module_note(module, "its DWARF %s", FAILURES[sandbox_state(sandbox)]);
    return answer;
}

/* NULL if the image is, or if it has no DWARF that can be read. */
static struct sandbox *open_lines(struct native_module *module, const struct elf_image *image)
{
    if (!compressed_find_section(image, ".debug_info"))
        return NULL;
    const struct elf_section *link = elf_image_section(image, ".gnu_debugaltlink");
    const struct elf_image *shared =
        link ? native_module_dwz_file(module, image, link->bytes) : NULL;
    if (link && !shared)
        return NULL;
    struct reader *reader = arena_alloc(&module->native->arena, sizeof *reader);
    *reader = (struct reader){module, image, .shared = shared};
    const uint64_t size =
        compressed_estimate_size(image) + (shared ? compressed_estimate_size(shared) : 0);
    const struct allowance earned = {size * BYTES_EARNED, size / BYTES_PER_MICROSECOND};
    struct sandbox *sandbox =
        sandbox_open(answer_address, reader, earned, &module->native->sandboxes_left);
    ask(module, sandbox, (struct span){NULL, 0});
    if (sandbox_state(sandbox) == SANDBOX_READY)
        return sandbox;
    sandbox_close(sandbox);
    return NULL;
}

/* A sidecar keeps only the header of DWARF that is too large for it. */
static const struct elf_image *image_with_own_dwarf(struct native_module *module)
{
    const struct elf_image *image = native_module_best_image(module);
    if (image)
        VEC_EACH (section, &image->elf.sections)
            if (!section->bytes.data && (strcmp(section->name, ".debug_info") == 0 ||
                                         strcmp(section->name, ".zdebug_info") == 0))
                return native_module_image(module, IMAGE_FILE);
    return image;
}

/* Unpacking libjvm's DWARF takes ten times as long as the rest of a report, and every Java thread
 * has frames of libjvm. So a crash alone is no reason for it. */
static const struct elf_image *affordable_debug_file(struct native_module *module)
{
    const struct elf_image *image = native_module_debug_file(module);
    if (!image || module->native->options.lines || !is_libjvm(module->mapped->path) ||
        !has_compressed_section(image))
        return image;
    native_module_note(module, "--lines reads its source lines");
    return NULL;
}

static struct sandbox *find_lines(struct native_module *module, bool search)
{
    if (!module->sought_own_lines)
        module->own_lines = open_lines(module, image_with_own_dwarf(module));
    module->sought_own_lines = true;
    if (module->own_lines || !search)
        return module->own_lines;
    if (!module->sought_other_lines) {
        module->sought_other_lines = true;
        module->other_lines = open_lines(module, native_module_image(module, IMAGE_FILE));
        if (!module->other_lines)
            module->other_lines = open_lines(module, affordable_debug_file(module));
    }
    return module->other_lines;
}

void lines_expand(struct native_module *module, uint64_t address, bool search,
                  struct source_frame function, struct arena *arena, frame_list *out)
{
    struct demangler *demangler = &module->native->demangler;
    struct sandbox *sandbox = find_lines(module, search);
    const uint64_t bias = module->mapped->bias, in_file = address - bias;
    const struct span question = {(const uint8_t *)&in_file, sizeof in_file};
    struct cursor answer =
        cursor_at(sandbox ? ask(module, sandbox, question) : (struct span){0}, 0);
    if (answer.span.size == LACKS_DWO)
        native_module_note(module,
                           "no lines without the .dwo files, where the compiler wrote them");
    while (cursor_remaining(&answer)) {
        const uint64_t start = cursor_uint(&answer, sizeof start),
                       line = cursor_uint(&answer, sizeof line);
        const char *name = cursor_string(&answer), *file = cursor_string(&answer);
        if (answer.failed)
            break;
        struct source_frame frame = function;
        frame.file = file[0] ? copy_name(arena, file) : NULL;
        frame.line = file[0] ? (uint32_t)line : 0;
        frame.inlined = cursor_remaining(&answer) > 0;
        if (name[0] && (frame.inlined || !frame.function)) {
            frame.function = demangle_name(demangler, arena, name);
            frame.offset = frame.inlined ? 0 : frame.pc - bias - start;
        }
        if (!frame.inlined)
            function = frame;
        else if (name[0])
            VEC_PUSH(out, frame);
    }
    VEC_PUSH(out, function);
}
