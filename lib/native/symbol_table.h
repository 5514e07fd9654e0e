/* From an address to the function that holds it, in one ELF symbol table.
 *
 * A report looks up a few hundred of libjvm's tens of thousands of functions, so they are not
 * sorted, only chained by page. */
#pragma once

#include "base/ranges.h"
#include "target/elf_file.h"

struct library;

struct symbol {
    const char *name; /* Lives as long as the file. */
    uint64_t start, size;
};

struct chained_symbol {
    uint64_t start;
    uint32_t size, name, next;
    bool is_local;
};

struct symbol_table {
    struct span strings;
    VEC(struct chained_symbol) symbols;
    uint32_t *pages; /* For each, one more than the index of its chain's head. */
    uint64_t first_page, page_count;
    uint64_t reach; /* No function extends further from its start. */
};

/* Takes the functions that start in the module from the section of that type. False, and empty, if
 * there are none. */
bool symbol_table_init(struct symbol_table *table, struct library *library,
                       const struct elf_file *file, uint32_t type);
void symbol_table_deinit(struct symbol_table *table);

/* The function that holds the address, or else the one just below it if that has no size.
 * False also among more symbols than any linker puts in one place. */
bool symbol_table_find(const struct symbol_table *table, struct library *library, uint64_t address,
                       struct symbol *out);
