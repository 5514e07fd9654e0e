/* Entries of a symbol table. These are inline because a report goes through all of libjvm's. */
#pragma once

#include "target/elf_file.h"

static inline size_t elf_symbol_count(const struct elf_file *file, const struct elf_section *table)
{
    return table->bytes.size / ELF_SIZE(file->header.wide, Sym);
}

/* `index` is below the count. */
static inline Elf64_Sym elf_symbol_at(const struct elf_file *file, const struct elf_section *table,
                                      size_t index)
{
    Elf64_Sym symbol;
    Elf32_Sym narrow;
    if (file->header.wide)
        return *(Elf64_Sym *)memcpy(&symbol, table->bytes.data + index * sizeof symbol,
                                    sizeof symbol);
    memcpy(&narrow, table->bytes.data + index * sizeof narrow, sizeof narrow);
    return (Elf64_Sym){narrow.st_name,  narrow.st_info,  narrow.st_other,
                       narrow.st_shndx, narrow.st_value, narrow.st_size};
}

/* Assembly often gives no type. Mapping symbols and labels have none either, but are local. */
static inline bool elf_symbol_is_function(const struct elf_file *file, const Elf64_Sym *symbol)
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
