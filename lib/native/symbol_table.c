#include "native/symbol_table.h"

#include "native/library.h"
#include "target/elf_symbol.h"

enum {
    PAGE_SHIFT = 10,
    MAX_PAGES = 1 << 23,
    MAX_FUNCTION_PAGES = 1 << 13,
    MAX_UNSIZED_REACH = 4096,
    EFFORT_TO_COMPARE = 64, /* Two aliases, against 1 for any other symbol. */
    EFFORT_PER_PAYMENT = 1 << 14,
    MAX_COMPARED_NAME = 1024,
};

bool symbol_table_init(struct symbol_table *table, struct library *library,
                       const struct elf_file *file, uint32_t type)
{
    const struct module *module = library->module;
    const struct range extent = {module->start - module->bias, module->end - module->bias};
    const struct elf_section *section = elf_file_section_of_type(file, type);
    if (!section || extent.end <= extent.start)
        return false;
    *table = (struct symbol_table){
        .strings = elf_file_strings(file, section),
        .reach = MAX_UNSIZED_REACH,
        .first_page = extent.start >> PAGE_SHIFT,
        .page_count = MIN(((extent.end - extent.start) >> PAGE_SHIFT) + 2, MAX_PAGES)};
    const size_t count = elf_symbol_count(file, section);
    if (!library_reserve(library, "a symbol table",
                         count * sizeof *table->symbols.items +
                             table->page_count * sizeof *table->pages)) {
        symbol_table_deinit(table);
        return false;
    }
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
    if (!table->symbols.count)
        symbol_table_deinit(table);
    return table->pages != NULL;
}

void symbol_table_deinit(struct symbol_table *table)
{
    VEC_FREE(&table->symbols);
    free(table->pages);
    *table = (struct symbol_table){0};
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

bool symbol_table_find(const struct symbol_table *table, struct library *library, uint64_t address,
                       struct symbol *out)
{
    const uint64_t last = (address >> PAGE_SHIFT) - table->first_page;
    const struct chained_symbol *sized = NULL, *nearest = NULL;
    const uint64_t pages = MIN((table->reach >> PAGE_SHIFT) + 1, MAX_FUNCTION_PAGES);
    uint64_t effort = 0;
    for (uint64_t back = 0; last < table->page_count && back <= MIN(last, pages) && !sized;
         back++) {
        for (uint32_t i = table->pages[last - back]; i; i = table->symbols.items[i - 1].next) {
            const struct chained_symbol *symbol = &table->symbols.items[i - 1];
            const bool is_alias = (nearest && nearest->start == symbol->start) ||
                                  (sized && sized->start == symbol->start);
            effort += is_alias ? EFFORT_TO_COMPARE : 1;
            if (effort >= EFFORT_PER_PAYMENT && !library_spend(library, "symbol table", effort))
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
