/* The sections of a module, recovered from what the loader mapped. */
#include "target/module_state.h"

#define MAX_COPIED (512 * MIB)

enum {
    MAX_DYNAMIC_SIZE = 16384,
    MAX_HASH_CHAIN = 4096,
    PCREL_SDATA4 = 0x1b, /* How linkers encode the pointer in .eh_frame_hdr. */
};

/* Addresses are the file's. */
struct dynamic {
    uint64_t symbols, strings, strings_size, hash, gnu_hash;
};

static size_t read_module(const struct target *target, const struct module *module,
                          uint64_t address, void *out, size_t size)
{
    const struct memory *memory = &target->module_store->sources.memory;
    address += module->bias;
    const size_t got = memory->read(memory->source, address, out, size);
    return got == size ? got
                       : got + modules_read_constant(target, address + got, (uint8_t *)out + got,
                                                     size - got);
}

static uint32_t read_u32(const struct target *target, const struct module *module, uint64_t address)
{
    uint32_t value;
    return read_module(target, module, address, &value, sizeof value) == sizeof value ? value : 0;
}

struct span module_copy(const struct target *target, const struct module *module, uint64_t address,
                        uint64_t size)
{
    struct module_store *store = target->module_store;
    const struct elf_segment *load = elf_file_load_at(&module->state->mapped, address);
    size = load ? MIN(size, load->memory_size - (address - load->address)) : 0;
    uint8_t first;
    if (!size || !read_module(target, module, address, &first, 1))
        return (struct span){NULL, 0};
    if (size > MAX_COPIED - store->copied) {
        module->state->warning = arena_printf(
            &store->arena,
            "%s is past the limit of %" PRIu64
            " MiB on modules rebuilt from memory; pass its file with --exe or --sysroot",
            module->path, MAX_COPIED / MIB);
        return (struct span){NULL, 0};
    }
    store->copied += size;
    uint8_t *bytes = arena_alloc(&store->arena, size);
    return (struct span){bytes, read_module(target, module, address, bytes, size)};
}

static struct dynamic read_dynamic(const struct target *target, const struct module *module)
{
    struct dynamic dynamic = {0};
    const struct elf_segment *segment = elf_file_segment(&module->state->mapped, PT_DYNAMIC);
    if (!segment)
        return dynamic;
    struct cursor cursor = cursor_at(
        module_copy(target, module, segment->address, MIN(segment->memory_size, MAX_DYNAMIC_SIZE)),
        0);
    for (uint64_t tag; (tag = cursor_uint(&cursor, target->arch->word_size)) != DT_NULL;) {
        const uint64_t value = cursor_uint(&cursor, target->arch->word_size);
        /* glibc relocates these in place; musl and the vDSO do not. */
        const uint64_t address =
            value >= module->start && value < module->end ? value - module->bias : value;
        if (tag == DT_SYMTAB)
            dynamic.symbols = address;
        else if (tag == DT_STRTAB)
            dynamic.strings = address;
        else if (tag == DT_STRSZ)
            dynamic.strings_size = value;
        else if (tag == DT_HASH)
            dynamic.hash = address;
        else if (tag == DT_GNU_HASH)
            dynamic.gnu_hash = address;
    }
    return dynamic;
}

/* Nothing states the size of a GNU hash table: it ends with the chain of the highest bucket. */
static uint64_t measure_gnu_hash(const struct target *target, const struct module *module,
                                 uint64_t table, uint64_t *symbol_count)
{
    const uint64_t bucket_count = read_u32(target, module, table);
    const uint64_t first = read_u32(target, module, table + 4);
    const uint64_t buckets =
        table + 16 + (uint64_t)read_u32(target, module, table + 8) * target->arch->word_size;
    const struct span heads = module_copy(target, module, buckets, bucket_count * 4);
    uint64_t last = 0;
    for (size_t at = 0; at < heads.size; at += 4)
        last = MAX(last, span_uint(heads, at, 4));
    const uint64_t chains = buckets + bucket_count * 4;
    const uint64_t limit = last + MAX_HASH_CHAIN;
    for (uint32_t hash = 2; last >= first && last < limit && hash && !(hash & 1); last++)
        hash = read_u32(target, module, chains + (last - first) * 4);
    *symbol_count = MAX(last, first);
    return chains + (*symbol_count - first) * 4 - table;
}

static void add_section(struct elf_file *file, struct elf_section section)
{
    section.flags |= SHF_ALLOC;
    section.alignment = 4;
    VEC_PUSH(&file->sections, section);
}

/* A section for each PT_LOAD, numbered from 1 in their order, for the symbols to refer to. */
static void add_segments(const struct module *module, struct elf_file *out)
{
    out->header = module->state->mapped.header;
    VEC_PUSH(&out->sections, (struct elf_section){.name = ""});
    VEC_EACH (segment, &module->state->mapped.segments) {
        VEC_PUSH(&out->segments, *segment);
        if (segment->type == PT_LOAD)
            add_section(out,
                        (struct elf_section){.name = segment->flags & PF_X ? ".text" : ".data",
                                             .type = SHT_NOBITS,
                                             .flags = segment->flags & PF_X ? SHF_EXECINSTR : 0,
                                             .address = segment->address,
                                             .size = segment->memory_size});
    }
}

/* Makes the symbols, which are our own copy, refer to the sections of `add_segments`. */
static void renumber_sections(const struct elf_file *file, struct span symbols)
{
    const struct elf_section table = {.bytes = symbols};
    byte_buffer in_place = {(uint8_t *)symbols.data, 0, symbols.size};
    for (size_t i = 0; i < elf_symbol_count(file, &table); i++) {
        GElf_Sym symbol = elf_symbol_at(file, &table, i);
        uint16_t index = SHN_ABS;
        for (size_t j = 1; j < file->sections.count; j++)
            if (symbol.st_value - file->sections.items[j].address < file->sections.items[j].size)
                index = (uint16_t)j;
        if (symbol.st_shndx != SHN_UNDEF && symbol.st_shndx < SHN_LORESERVE)
            symbol.st_shndx = index;
        elf_append_symbol(&in_place, file->header.wide, symbol);
    }
}

void module_read_exports(const struct target *target, const struct module *module,
                         struct elf_file *out)
{
    add_segments(module, out);
    const struct dynamic dynamic = read_dynamic(target, module);
    if (!dynamic.symbols || !dynamic.strings || (!dynamic.hash && !dynamic.gnu_hash))
        return;
    uint64_t count, hash_size;
    if (dynamic.gnu_hash) {
        hash_size = measure_gnu_hash(target, module, dynamic.gnu_hash, &count);
    } else {
        count = read_u32(target, module, dynamic.hash + 4);
        hash_size = (2 + count + read_u32(target, module, dynamic.hash)) * 4;
    }
    const uint64_t hash = dynamic.gnu_hash ? dynamic.gnu_hash : dynamic.hash;
    const size_t size = ELF_SIZE(out->header.wide, Sym);
    const struct span symbols = module_copy(target, module, dynamic.symbols, count * size);
    const struct span strings = module_copy(target, module, dynamic.strings, dynamic.strings_size);
    const struct span table = module_copy(target, module, hash, hash_size);
    if (!symbols.size || symbols.size != count * size || strings.size != dynamic.strings_size ||
        table.size != hash_size)
        return;
    renumber_sections(out, symbols);
    const uint32_t index = (uint32_t)out->sections.count;
    add_section(out, (struct elf_section){.name = ".dynsym",
                                          .type = SHT_DYNSYM,
                                          .link = index + 1,
                                          .info = 1,
                                          .address = dynamic.symbols,
                                          .entry_size = size,
                                          .bytes = symbols});
    add_section(out, (struct elf_section){.name = ".dynstr",
                                          .type = SHT_STRTAB,
                                          .address = dynamic.strings,
                                          .bytes = strings});
    add_section(out, (struct elf_section){.name = dynamic.gnu_hash ? ".gnu.hash" : ".hash",
                                          .type = dynamic.gnu_hash ? SHT_GNU_HASH : SHT_HASH,
                                          .link = index,
                                          .address = hash,
                                          .bytes = table});
}

static void add_contents(struct elf_file *file, const char *name, uint32_t type, uint64_t address,
                         struct span bytes)
{
    if (bytes.size)
        add_section(file, (struct elf_section){
                              .name = name, .type = type, .address = address, .bytes = bytes});
}

/* Up to the terminator, or the last record that is whole. */
static struct span whole_records(struct span frames)
{
    struct cursor cursor = cursor_at(frames, 0);
    size_t size = 0;
    for (uint64_t length = 1; length; size = cursor.failed ? size : cursor.position) {
        length = cursor_uint(&cursor, 4);
        cursor_take(&cursor, length);
    }
    return span_slice(frames, 0, size);
}

void module_read_unwind_data(const struct target *target, const struct module *module,
                             struct elf_file *out)
{
    const struct elf_segment *segment = elf_file_segment(&module->state->mapped, PT_GNU_EH_FRAME);
    if (!segment)
        return;
    const struct span index = module_copy(target, module, segment->address, segment->memory_size);
    if (index.size != segment->memory_size || span_uint(index, 1, 1) != PCREL_SDATA4)
        return;
    const uint64_t address =
        segment->address + 4 + (uint64_t)sign_extend(span_uint(index, 4, 4), 4);
    const struct span frames = whole_records(module_copy(target, module, address, UINT64_MAX));
    if (frames.size)
        add_contents(out, ".eh_frame_hdr", SHT_PROGBITS, segment->address, index);
    add_contents(out, ".eh_frame", SHT_PROGBITS, address, frames);
}
