/* Exported symbols by name, through a module's own hash table. */
#include "target/module_state.h"

struct lookup {
    const char *name;
    bool wide;
    struct span symbols, strings;
    uint64_t value;
};

static bool symbol_matches(struct lookup *lookup, uint64_t index)
{
    const bool wide = lookup->wide;
    const size_t size = ELF_SIZE(wide, Sym), length = strlen(lookup->name) + 1;
    const struct span symbol = span_slice(lookup->symbols, index * size, size);
    const struct span name =
        span_slice(lookup->strings, ELF_GET(symbol, wide, Sym, st_name), length);
    lookup->value = ELF_GET(symbol, wide, Sym, st_value);
    return ELF_GET(symbol, wide, Sym, st_shndx) != SHN_UNDEF && name.data &&
           memcmp(name.data, lookup->name, length) == 0;
}

static bool find_by_gnu_hash(struct lookup *lookup, struct span table)
{
    uint32_t hash = 5381;
    for (const char *next = lookup->name; *next; next++)
        hash = hash * 33 + (uint8_t)*next;
    const uint64_t bucket_count = span_uint(table, 0, 4), first = span_uint(table, 4, 4);
    const uint64_t buckets = 16 + span_uint(table, 8, 4) * (lookup->wide ? 8 : 4);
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

static bool find_by_sysv_hash(struct lookup *lookup, struct span table)
{
    uint32_t hash = 0;
    for (const char *next = lookup->name; *next; next++) {
        hash = (hash << 4) + (uint8_t)*next;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    const uint64_t bucket_count = span_uint(table, 0, 4);
    uint64_t index = bucket_count ? span_uint(table, 8 + hash % bucket_count * 4, 4) : 0;
    for (size_t steps = 0; index && steps < table.size / 4; steps++) {
        if (symbol_matches(lookup, index))
            return true;
        index = span_uint(table, 8 + (bucket_count + index) * 4, 4);
    }
    return false;
}

/* The first of the module's images that has dynamic symbols, or NULL. */
static const struct elf_file *exports_of(const struct target *target, struct module *module)
{
    struct module_state *state = module->state;
    const struct elf_image *image = module_image(target, module, IMAGE_SIDECAR);
    if (image && elf_file_section_of_type(&image->elf, SHT_DYNSYM))
        return &image->elf;
    if (!state->exports_sought)
        module_read_exports(target, module, &state->exports);
    state->exports_sought = true;
    if (elf_file_section_of_type(&state->exports, SHT_DYNSYM))
        return &state->exports;
    image = module_image(target, module, IMAGE_FILE);
    return image && elf_file_section_of_type(&image->elf, SHT_DYNSYM) ? &image->elf : NULL;
}

bool target_find_symbol(const struct target *target, struct module *module, const char *name,
                        uint64_t *address)
{
    const struct elf_file *file = exports_of(target, module);
    if (!file)
        return false;
    const struct elf_section *symbols = elf_file_section_of_type(file, SHT_DYNSYM);
    const struct elf_section *gnu = elf_file_section_of_type(file, SHT_GNU_HASH);
    const struct elf_section *sysv = elf_file_section_of_type(file, SHT_HASH);
    struct lookup lookup = {name, file->header.wide, symbols->bytes,
                            elf_file_strings(file, symbols), 0};
    const bool found = gnu ? find_by_gnu_hash(&lookup, gnu->bytes)
                           : sysv && find_by_sysv_hash(&lookup, sysv->bytes);
    if (found)
        *address = module->bias + lookup.value;
    return found;
}
