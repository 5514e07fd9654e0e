/* From an address to the function that holds it, in one ELF symbol table.
 *
 * A report looks up a few hundred of libjvm's tens of thousands of functions, so they are not
 * sorted, only chained by page. */
#pragma once

#include "base/vec.h"

#include <gelf.h>

struct symbol {
    const char *name; /* Lives as long as the Elf. */
    uint64_t start, size;
};

struct chained_symbol {
    uint64_t start;
    uint32_t size, name, next;
    bool is_local;
};

struct symbol_table {
    Elf *elf;
    size_t strings; /* The index of that section. */
    bool is_complete;
    VEC(struct chained_symbol) symbols;
    uint32_t *pages; /* For each, one more than the index of its chain's head. */
    uint64_t first_page, page_count;
};

/* Takes the functions that start in [low, high). False, and empty, if there are none. */
bool symbol_table_init(struct symbol_table *table, Elf *elf, Elf_Scn *section, uint64_t low,
                       uint64_t high);
void symbol_table_deinit(struct symbol_table *table);

bool symbol_table_find(const struct symbol_table *table, uint64_t address, struct symbol *out);
