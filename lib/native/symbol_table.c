#include "native/symbol_table.h"

enum {
    PAGE_SHIFT = 10,
    MAX_PAGES = 1 << 23,
    MAX_SYMBOLS = 1 << 26,
    MAX_FUNCTION_PAGES = 1 << 13,
    MAX_UNSIZED_REACH = 4096,
};

/* Mapping symbols and local labels have no type, and no size. */
static bool is_function(const GElf_Sym *symbol)
{
    const unsigned type = GELF_ST_TYPE(symbol->st_info);
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS && symbol->st_name &&
           (type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && symbol->st_size));
}

bool symbol_table_init(struct symbol_table *table, Elf *elf, Elf_Scn *section, uint64_t low,
                       uint64_t high)
{
    GElf_Shdr header;
    Elf_Data *data = gelf_getshdr(section, &header) ? elf_getdata(section, NULL) : NULL;
    if (!data || high <= low)
        return false;
    *table = (struct symbol_table){.elf = elf,
                                   .strings = header.sh_link,
                                   .is_complete = header.sh_type == SHT_SYMTAB,
                                   .first_page = low >> PAGE_SHIFT,
                                   .page_count = MIN(((high - low) >> PAGE_SHIFT) + 2, MAX_PAGES)};
    table->pages = xcalloc(table->page_count, sizeof *table->pages);
    VEC_RESERVE(&table->symbols, MIN(data->d_size / sizeof(Elf32_Sym), MAX_SYMBOLS));
    GElf_Sym symbol;
    for (int i = 0; i < MAX_SYMBOLS && gelf_getsym(data, i, &symbol); i++) {
        const uint64_t page = (symbol.st_value >> PAGE_SHIFT) - table->first_page;
        if (!is_function(&symbol) || page >= table->page_count)
            continue;
        VEC_PUSH(&table->symbols,
                 (struct chained_symbol){symbol.st_value, (uint32_t)MIN(symbol.st_size, UINT32_MAX),
                                         symbol.st_name, table->pages[page],
                                         GELF_ST_BIND(symbol.st_info) == STB_LOCAL});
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
    const char *name = elf_strptr(table->elf, table->strings, symbol->name);
    return name ? name : "";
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
    int order = compare_u64(strspn(name, "_"), strspn(other, "_"));
    if (!order)
        order = compare_u64(strcspn(name, "@"), strcspn(other, "@"));
    return (order ? order : strcmp(name, other)) < 0;
}

bool symbol_table_find(const struct symbol_table *table, uint64_t address, struct symbol *out)
{
    const uint64_t last = (address >> PAGE_SHIFT) - table->first_page;
    const struct chained_symbol *sized = NULL, *nearest = NULL;
    for (uint64_t back = 0;
         last < table->page_count && back <= MIN(last, MAX_FUNCTION_PAGES) && !sized; back++) {
        for (uint32_t i = table->pages[last - back]; i; i = table->symbols.items[i - 1].next) {
            const struct chained_symbol *symbol = &table->symbols.items[i - 1];
            if (symbol->start > address)
                continue;
            if (address - symbol->start < symbol->size && is_better(table, symbol, sized))
                sized = symbol;
            if (is_better(table, symbol, nearest))
                nearest = symbol;
        }
    }
    /* Assembly often gives no size. Then only a table of all functions shows where one ends. */
    if (!sized && nearest && !nearest->size && table->is_complete &&
        address - nearest->start < MAX_UNSIZED_REACH)
        sized = nearest;
    if (sized)
        *out = (struct symbol){name_of(table, sized), sized->start, sized->size};
    return sized && out->name[0];
}
