#include "native/line_index.h"

#include "base/vec.h"

#include <dwarf.h>

enum {
    MAX_UNITS = 1 << 20,
    MAX_RANGES = 1 << 24,  /* In one list. */
    MAX_ENTRIES = 1 << 26, /* That are visited in one file. */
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
    bool is_indexed;
    piece_list functions;
};

struct line_index {
    Dwarf *dwarf, *shared;
    VEC(struct unit) units;
    piece_list pieces;
    size_t visited;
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

static void add_pieces(struct line_index *index, struct unit *unit, Dwarf_Die *die, size_t owner,
                       piece_list *out)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; out->count < MAX_RANGES && index->visited++ < MAX_ENTRIES &&
                           (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        if (start < DISCARDED_BELOW)
            unit->discarded_end = MAX(unit->discarded_end, end);
        else if (start < end)
            VEC_PUSH(out, (struct piece){start, end, owner});
    }
}

struct line_index *line_index_open(Dwarf *dwarf, Dwarf *shared)
{
    struct line_index *index = xcalloc(1, sizeof *index);
    *index = (struct line_index){.dwarf = dwarf, .shared = shared};
    if (shared)
        dwarf_setalt(dwarf, shared);
    Dwarf_CU *at = NULL;
    struct unit unit = {0};
    while (index->units.count < MAX_UNITS &&
           dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit.die, NULL) == 0) {
        VEC_PUSH(&index->units, unit);
        if (unit.die.addr)
            add_pieces(index, VEC_LAST(&index->units), &unit.die, index->units.count - 1,
                       &index->pieces);
    }
    VEC_SORT(&index->pieces, compare_pieces);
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
    dwarf_end(index->dwarf);
    dwarf_end(index->shared);
    free(index);
}

/* A lambda's code is described inside its class, inside the function that declares it. */
static void add_functions(struct line_index *index, struct unit *unit, Dwarf_Die *parent,
                          size_t depth)
{
    Dwarf_Die child;
    for (bool more = depth < MAX_NESTING && dwarf_child(parent, &child) == 0;
         more && index->visited++ < MAX_ENTRIES; more = dwarf_siblingof(&child, &child) == 0) {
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

bool line_index_find(struct line_index *index, uint64_t address, Dwarf_Die *unit_die,
                     Dwarf_Die *function)
{
    const struct piece *piece = find_piece(&index->pieces, address);
    if (!piece)
        return false;
    struct unit *unit = &index->units.items[piece->owner];
    if (!unit->is_indexed) {
        unit->is_indexed = true;
        add_functions(index, unit, &unit->die, 0);
        VEC_SORT(&unit->functions, compare_pieces);
    }
    *unit_die = unit->die;
    piece = find_piece(&unit->functions, address);
    if (!piece || !dwarf_offdie(index->dwarf, piece->owner, function))
        *function = (Dwarf_Die){0};
    return address >= unit->discarded_end;
}
