/* Dynamic symbols by name, as the dynamic linker finds them. libelf has only the hash functions. */
#include "elf/elf_file.h"

struct lookup {
    const struct elf_file *file;
    const struct elf_section *symbols;
    struct span strings;
    const char *name;
    uint64_t value;
};

static bool symbol_matches(struct lookup *lookup, uint64_t index)
{
    if (index >= elf_symbol_count(lookup->file, lookup->symbols))
        return false;
    const GElf_Sym symbol = elf_symbol_at(lookup->file, lookup->symbols, index);
    const struct span name = span_slice(lookup->strings, symbol.st_name, strlen(lookup->name) + 1);
    lookup->value = symbol.st_value;
    return symbol.st_shndx != SHN_UNDEF && name.data &&
           memcmp(name.data, lookup->name, name.size) == 0;
}

/* DT_GNU_HASH: the number of buckets, the first hashed symbol, the words in the Bloom filter and
 * its shift; then the filter, the buckets, and a hash for each symbol whose low bit ends a chain.
 */
static bool find_by_gnu_hash(struct lookup *lookup, struct span table)
{
    const uint32_t hash = (uint32_t)elf_gnu_hash(lookup->name);
    const uint64_t bucket_count = span_uint(table, 0, 4), first = span_uint(table, 4, 4);
    const uint64_t buckets = 16 + span_uint(table, 8, 4) * (lookup->file->header.wide ? 8 : 4);
    uint64_t index = bucket_count ? span_uint(table, buckets + hash % bucket_count * 4, 4) : 0;
    if (!index || index < first)
        return false;
    struct cursor chain = cursor_at(table, buckets + (bucket_count + index - first) * 4);
    for (;; index++) {
        const uint64_t link = cursor_uint(&chain, 4);
        if ((link | 1) == (hash | 1) && symbol_matches(lookup, index))
            return true;
        if (link & 1 || chain.failed)
            return false;
    }
}

/* DT_HASH: the numbers of buckets and of symbols, the buckets, and the next of each symbol. */
static bool find_by_sysv_hash(struct lookup *lookup, struct span table)
{
    const uint32_t hash = (uint32_t)elf_hash(lookup->name);
    const uint64_t bucket_count = span_uint(table, 0, 4);
    uint64_t index = bucket_count ? span_uint(table, 8 + hash % bucket_count * 4, 4) : 0;
    for (size_t steps = 0; index && steps < table.size / 4; steps++) {
        if (symbol_matches(lookup, index))
            return true;
        index = span_uint(table, 8 + (bucket_count + index) * 4, 4);
    }
    return false;
}

bool elf_find_export(const struct elf_file *file, const char *name, uint64_t *value)
{
    const struct elf_section *gnu = elf_file_section_of_type(file, SHT_GNU_HASH);
    const struct elf_section *sysv = elf_file_section_of_type(file, SHT_HASH);
    const struct elf_section *symbols = elf_file_section_of_type(file, SHT_DYNSYM);
    if (!symbols)
        return false;
    struct lookup lookup = {file, symbols, elf_file_strings(file, symbols), name, 0};
    const bool found = gnu ? find_by_gnu_hash(&lookup, gnu->bytes)
                           : sysv && find_by_sysv_hash(&lookup, sysv->bytes);
    *value = lookup.value;
    return found;
}
