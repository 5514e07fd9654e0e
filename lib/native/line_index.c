#include "native/line_index.h"

#include "native/dwarf_cost.h"

#include <dwarf.h>

enum {
    MAX_UNITS = 1 << 18,
    MAX_ABBREVIATION_BYTES = 64 * MIB, /* libdw keeps a copy for each unit, ten times as large. */
    MAX_LINE_BYTES = 32 * MIB,         /* And up to 130 bytes for each of these. */
    MAX_RANGES = 1 << 24,              /* In one list. */
    MAX_SECONDS = 10,                  /* Of CPU time. A step of libdw may cross a whole section. */
    STEPS_BETWEEN_CHECKS = 128,
    MAX_NESTING = 64,
    DISCARDED_BELOW = 2, /* Linkers move discarded code to 0, or to 1. */
};

struct piece {
    uint64_t start, end;
    size_t owner; /* An index into the units, or a function's offset. */
};

typedef VEC(struct piece) piece_list;

struct unit {
    Dwarf_Die die;
    uint64_t discarded_end; /* Below it, the unit's line table mixes dead and live code. */
    bool is_indexed, has_lines;
    piece_list functions;
};

struct line_index {
    struct library *library;
    struct dwarf_file file, shared;
    VEC(struct unit) units;
    piece_list pieces;
    struct dwarf_spending *spent;
    uint64_t steps;
    clock_t resumed_at;
    bool is_out_of_time;
};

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

static bool may_step(struct line_index *index)
{
    if (index->steps++ % STEPS_BETWEEN_CHECKS == 0 && !index->is_out_of_time) {
        const clock_t now = clock();
        index->spent->time += now - index->resumed_at;
        index->resumed_at = now;
        index->is_out_of_time = index->spent->time > MAX_SECONDS * CLOCKS_PER_SEC;
        if (index->is_out_of_time)
            library_note(index->library, "its DWARF is past the limit on time");
    }
    return !index->is_out_of_time;
}

static void add_pieces(struct line_index *index, struct unit *unit, Dwarf_Die *die, size_t owner,
                       piece_list *out)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; out->count < MAX_RANGES && may_step(index) &&
                           (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        if (start < DISCARDED_BELOW)
            unit->discarded_end = MAX(unit->discarded_end, end);
        else if (start < end)
            VEC_PUSH(out, (struct piece){start, end, owner});
    }
}

/* Their headers are measured first, since libdw reads a unit's abbreviations as it finds it. */
static size_t count_units(struct library *library, const struct dwarf_file *file)
{
    struct dwarf_spending *spent = &library->native->dwarf_spent;
    size_t count = 0, header_size;
    for (Dwarf_Off at = 0, next, table; dwarf_next_unit(file->dwarf, at, &next, &header_size, NULL,
                                                        &table, NULL, NULL, NULL, NULL) == 0;
         at = next) {
        const uint64_t bytes = dwarf_cost_of_meeting(file, table, at + header_size);
        if (spent->units == MAX_UNITS ||
            bytes > MAX_ABBREVIATION_BYTES - spent->abbreviation_bytes) {
            library_note(library, "its DWARF is past the limit on units");
            return SIZE_MAX;
        }
        spent->abbreviation_bytes += bytes;
        spent->units++;
        count++;
    }
    return count;
}

static void add_units(struct line_index *index, size_t count)
{
    Dwarf_CU *at = NULL;
    uint8_t type;
    struct unit unit = {0};
    while (count-- &&
           dwarf_get_units(index->file.dwarf, at, &at, NULL, &type, &unit.die, NULL) == 0) {
        if (type != DW_UT_compile && type != DW_UT_partial && type != DW_UT_skeleton)
            continue;
        VEC_PUSH(&index->units, unit);
        add_pieces(index, VEC_LAST(&index->units), &unit.die, index->units.count - 1,
                   &index->pieces);
    }
    VEC_SORT(&index->pieces, compare_pieces);
}

struct line_index *line_index_open(struct library *library, const struct elf_image *image,
                                   const struct elf_image *shared)
{
    struct line_index *index = xcalloc(1, sizeof *index);
    index->library = library;
    index->spent = &library->native->dwarf_spent;
    index->file = dwarf_file_open(library, image);
    if (shared)
        index->shared = dwarf_file_open(library, shared);
    const size_t count = count_units(library, &index->file);
    if (!count || count == SIZE_MAX || count_units(library, &index->shared) == SIZE_MAX) {
        line_index_close(index);
        return NULL;
    }
    dwarf_setalt(index->file.dwarf, index->shared.dwarf);
    index->resumed_at = clock();
    add_units(index, count);
    return index;
}

void line_index_close(struct line_index *index)
{
    if (!index)
        return;
    VEC_EACH (unit, &index->units)
        VEC_FREE(&unit->functions);
    VEC_FREE(&index->units);
    VEC_FREE(&index->pieces);
    dwarf_file_close(&index->file);
    dwarf_file_close(&index->shared);
    free(index);
}

/* A lambda's code is described inside its class, inside the function that declares it. */
static void add_functions(struct line_index *index, struct unit *unit, Dwarf_Die *parent,
                          size_t depth)
{
    Dwarf_Die child;
    for (bool more = depth < MAX_NESTING && dwarf_child(parent, &child) == 0;
         more && may_step(index); more = dwarf_siblingof(&child, &child) == 0) {
        switch (dwarf_tag(&child)) {
        case DW_TAG_subprogram:
            if (dwarf_hasattr(&child, DW_AT_low_pc) || dwarf_hasattr(&child, DW_AT_ranges))
                add_pieces(index, unit, &child, dwarf_dieoffset(&child), &unit->functions);
            add_functions(index, unit, &child, depth + 1);
            break;
        case DW_TAG_namespace:
        case DW_TAG_module:
        case DW_TAG_lexical_block:
        case DW_TAG_class_type:
        case DW_TAG_structure_type:
        case DW_TAG_union_type:
            add_functions(index, unit, &child, depth + 1);
            break;
        default:
            break;
        }
    }
}

static bool admit_lines(struct line_index *index, Dwarf_Die *unit)
{
    const uint64_t size = dwarf_cost_of_reading(&index->file, unit);
    if (size > MAX_LINE_BYTES - index->spent->line_bytes) {
        library_note(index->library, "a line table is damaged, or past the limit on line tables");
        return false;
    }
    index->spent->line_bytes += size;
    return true;
}

static bool find_inner_scope(struct line_index *index, Dwarf_Die *parent, uint64_t address,
                             Dwarf_Die *out)
{
    Dwarf_Addr base, start, end;
    for (bool more = dwarf_child(parent, out) == 0; more && may_step(index);
         more = dwarf_siblingof(out, out) == 0) {
        const int tag = dwarf_tag(out);
        if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block)
            continue;
        for (ptrdiff_t at = 0;
             may_step(index) && (at = dwarf_ranges(out, at, &base, &start, &end)) > 0;)
            if (address >= start && address < end)
                return true;
    }
    return false;
}

bool line_index_find(struct line_index *index, uint64_t address, Dwarf_Die *unit_die,
                     Dwarf_Die scopes[MAX_SCOPE_DEPTH], size_t *count)
{
    const struct piece *piece = find_piece(&index->pieces, address);
    if (!piece)
        return false;
    struct unit *unit = &index->units.items[piece->owner];
    index->resumed_at = clock();
    if (!unit->is_indexed) {
        unit->is_indexed = true;
        unit->has_lines = admit_lines(index, &unit->die);
        if (unit->has_lines)
            add_functions(index, unit, &unit->die, 0);
        VEC_SORT(&unit->functions, compare_pieces);
    }
    *unit_die = unit->die;
    piece = find_piece(&unit->functions, address);
    *count = piece && dwarf_offdie(index->file.dwarf, piece->owner, scopes);
    while (*count && *count < MAX_SCOPE_DEPTH &&
           find_inner_scope(index, &scopes[*count - 1], address, &scopes[*count]))
        ++*count;
    /* A search that was cut short would give a function the line of a call inlined in it. */
    return unit->has_lines && address >= unit->discarded_end && !index->is_out_of_time;
}
