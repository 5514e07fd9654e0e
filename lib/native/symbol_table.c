#include "native/symbol_table.h"

enum {
    PAGE_SHIFT = 10,
    MAX_PAGES = 1 << 23,
    MAX_SYMBOLS = 1 << 26,
    MAX_FUNCTION_PAGES = 1 << 13,
    MAX_UNSIZED_REACH = 4096,
};

static Elf64_Sym read_symbol(const uint8_t *entry, bool wide)
{
    Elf64_Sym symbol;
    Elf32_Sym narrow;
    if (wide)
        return *(Elf64_Sym *)memcpy(&symbol, entry, sizeof symbol);
    memcpy(&narrow, entry, sizeof narrow);
    return (Elf64_Sym){narrow.st_name,  narrow.st_info,  narrow.st_other,
                       narrow.st_shndx, narrow.st_value, narrow.st_size};
}

/* Assembly often gives no type. Mapping symbols and labels have none either, but are local. */
static bool is_function(const struct elf_file *file, const Elf64_Sym *symbol)
{
    const unsigned type = ELF64_ST_TYPE(symbol->st_info);
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS || !symbol->st_name)
        return false;
    if (type != STT_NOTYPE)
        return type == STT_FUNC || type == STT_GNU_IFUNC;
    if (symbol->st_shndx >= file->sections.count)
        return false;
    const struct elf_section *section = &file->sections.items[symbol->st_shndx];
    return section->flags & SHF_EXECINSTR && symbol->st_value - section->address < section->size &&
           (symbol->st_size || ELF64_ST_BIND(symbol->st_info) != STB_LOCAL);
}

bool symbol_table_init(struct symbol_table *table, const struct elf_file *file, uint32_t type,
                       struct range extent)
{
    const struct elf_section *section = elf_file_section_of_type(file, type);
    if (!section || extent.end <= extent.start)
        return false;
    *table = (struct symbol_table){
        .strings = elf_file_strings(file, section),
        .first_page = extent.start >> PAGE_SHIFT,
        .page_count = MIN(((extent.end - extent.start) >> PAGE_SHIFT) + 2, MAX_PAGES)};
    table->pages = xcalloc(table->page_count, sizeof *table->pages);
    const size_t size = ELF_SIZE(file->header.wide, Sym);
    const size_t count = MIN(section->bytes.size / size, MAX_SYMBOLS);
    VEC_RESERVE(&table->symbols, count);
    for (size_t i = 0; i < count; i++) {
        const Elf64_Sym symbol = read_symbol(section->bytes.data + i * size, file->header.wide);
        const uint64_t page = (symbol.st_value >> PAGE_SHIFT) - table->first_page;
        if (!is_function(file, &symbol) || page >= table->page_count)
            continue;
        VEC_PUSH(&table->symbols,
                 (struct chained_symbol){symbol.st_value, (uint32_t)MIN(symbol.st_size, UINT32_MAX),
                                         symbol.st_name, table->pages[page],
                                         ELF64_ST_BIND(symbol.st_info) == STB_LOCAL});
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
    struct cursor cursor = cursor_at(table->strings, symbol->name);
    const char *name = cursor_string(&cursor);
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
    if (!sized && nearest && !nearest->size && address - nearest->start < MAX_UNSIZED_REACH)
        sized = nearest;
    if (sized)
        *out = (struct symbol){name_of(table, sized), sized->start, sized->size};
    return sized && out->name[0];
}
