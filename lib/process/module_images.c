/* A module's images, each loaded on first use: the sidecar's, its file, or one that is rebuilt from
 * what the loader mapped. They also supply the constant bytes that a core leaves out. */
#include "elf/elf_write.h"
#include "format/sidecar.h"
#include "process/module_state.h"

/* With the limits in native/native.c, this adds up to less than 1 GiB. */
#define MAX_COPIED (192 * MIB)

enum {
    MAX_HASH_CHAIN = 4096,
    PCREL_SDATA4 = 0x1b, /* How linkers encode the pointer in .eh_frame_hdr. */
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

/* Nothing states the number of dynamic symbols. In DT_GNU_HASH (the number of buckets, the first
 * hashed symbol, the words of the Bloom filter), they end with the chain of the highest bucket. */
static uint64_t count_symbols(const struct target *target, const struct module *module,
                              uint64_t table)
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
    return MAX(last, first);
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
    const bool wide = file->header.wide;
    uint8_t *field = (uint8_t *)symbols.data +
                     (wide ? offsetof(Elf64_Sym, st_shndx) : offsetof(Elf32_Sym, st_shndx));
    for (size_t i = 0; i < elf_symbol_count(file, &table); i++) {
        const GElf_Sym symbol = elf_symbol_at(file, &table, i);
        uint16_t index = SHN_ABS;
        for (size_t j = 1; j < file->sections.count; j++)
            if (symbol.st_value - file->sections.items[j].address < file->sections.items[j].size)
                index = (uint16_t)j;
        if (symbol.st_shndx != SHN_UNDEF && symbol.st_shndx < SHN_LORESERVE)
            memcpy(field + i * ELF_SIZE(wide, Sym), &index, sizeof index);
    }
}

/* Appends the dynamic symbols and their names. */
static void read_exports(const struct target *target, const struct module *module,
                         struct elf_file *out)
{
    add_segments(module, out);
    const struct module_dynamic dynamic =
        module_read_dynamic(module, &target->module_store->sources.memory);
    if (!dynamic.symbols || !dynamic.strings || (!dynamic.hash && !dynamic.gnu_hash))
        return;
    const uint64_t count = dynamic.gnu_hash ? count_symbols(target, module, dynamic.gnu_hash)
                                            : read_u32(target, module, dynamic.hash + 4);
    const size_t size = ELF_SIZE(out->header.wide, Sym);
    const struct span symbols = module_copy(target, module, dynamic.symbols, count * size);
    const struct span strings = module_copy(target, module, dynamic.strings, dynamic.strings_size);
    if (!symbols.size || symbols.size != count * size || strings.size != dynamic.strings_size)
        return;
    renumber_sections(out, symbols);
    add_section(out, (struct elf_section){.name = ".dynsym",
                                          .type = SHT_DYNSYM,
                                          .link = (uint32_t)out->sections.count + 1,
                                          .info = 1,
                                          .address = dynamic.symbols,
                                          .entry_size = size,
                                          .bytes = symbols});
    add_section(out, (struct elf_section){.name = ".dynstr",
                                          .type = SHT_STRTAB,
                                          .address = dynamic.strings,
                                          .bytes = strings});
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

/* Appends .eh_frame_hdr and .eh_frame; false if they are not in memory. */
static bool read_unwind_data(const struct target *target, const struct module *module,
                             struct elf_file *out)
{
    const struct elf_segment *segment = elf_file_segment(&module->state->mapped, PT_GNU_EH_FRAME);
    if (!segment)
        return false;
    const struct span index = module_copy(target, module, segment->address, segment->memory_size);
    if (index.size != segment->memory_size || span_uint(index, 1, 1) != PCREL_SDATA4)
        return false;
    const uint64_t address =
        segment->address + 4 + (uint64_t)sign_extend(span_uint(index, 4, 4), 4);
    const struct span frames = whole_records(module_copy(target, module, address, UINT64_MAX));
    if (!frames.size)
        return false;
    add_section(out, (struct elf_section){".eh_frame_hdr", SHT_PROGBITS,
                                          .address = segment->address, .bytes = index});
    add_section(
        out, (struct elf_section){".eh_frame", SHT_PROGBITS, .address = address, .bytes = frames});
    return true;
}

static void rebuild_from_memory(const struct target *target, const struct module *module,
                                struct elf_image *out)
{
    struct elf_file parts = {0};
    read_exports(target, module, &parts);
    if (read_unwind_data(target, module, &parts) || elf_file_section_of_type(&parts, SHT_DYNSYM)) {
        byte_buffer bytes = {0};
        elf_file_write_slim(&parts, &bytes);
        out->bytes = (struct span){bytes.items, bytes.count};
        elf_file_parse(out->bytes, &out->elf);
    }
    elf_file_free(&parts);
}

static void check_sidecar_image(const struct target *target, const struct module *module,
                                struct elf_image *slim)
{
    if (sidecar_hash(slim->bytes) == module->state->image_hash &&
        elf_file_parse(slim->bytes, &slim->elf) && elf_file_is_module(&slim->elf))
        return;
    slim->bytes = (struct span){NULL, 0};
    module->state->warning =
        arena_printf(&target->module_store->arena,
                     "the sidecar's copy of %s is damaged and was not used", module->path);
}

const struct elf_image *module_image(const struct target *target, struct module *module,
                                     enum image_origin origin)
{
    struct elf_image *loaded = &module->state->images[origin];
    if (!loaded->sought) {
        loaded->sought = true;
        if (origin == IMAGE_FILE)
            module_find_file(target, module, loaded);
        else if (origin == IMAGE_MEMORY)
            rebuild_from_memory(target, module, loaded);
        else if (loaded->bytes.data)
            check_sidecar_image(target, module, loaded);
    }
    return loaded->bytes.data ? loaded : NULL;
}

void module_set_debug_file(const struct target *target, struct module *module, const char *path)
{
    module->state->debug_path = arena_strdup(&target->module_store->arena, path);
}

const char *module_search_log(const struct module *module)
{
    return module->state->search_log;
}

static struct span rest_of(struct span bytes, uint64_t offset)
{
    return span_slice(bytes, offset, bytes.size - offset);
}

static struct span constant_in_slim(const struct elf_image *slim, uint64_t address)
{
    /* Only plain contents are stored unchanged. */
    VEC_EACH (section, &slim->elf.sections)
        if (address - section->address < section->bytes.size && section->type == SHT_PROGBITS &&
            (section->flags & (SHF_ALLOC | SHF_WRITE)) == SHF_ALLOC)
            return rest_of(section->bytes, address - section->address);
    return (struct span){NULL, 0};
}

static struct span constant_in_file(const struct elf_image *file, uint64_t address)
{
    const struct elf_segment *load = elf_file_load_at(&file->elf, address);
    if (!load || load->flags & PF_W)
        return (struct span){NULL, 0};
    return rest_of(span_slice(file->bytes, load->offset, load->file_size), address - load->address);
}

size_t modules_read_constant(const struct target *target, uint64_t address, void *out, size_t size)
{
    struct module *module = target_module_at(target, address);
    if (!module)
        return 0;
    address -= module->bias;
    const struct elf_image *slim = module_image(target, module, IMAGE_SIDECAR);
    struct span bytes = slim ? constant_in_slim(slim, address) : (struct span){NULL, 0};
    if (!bytes.size) {
        /* Spare the search for a file that cannot help. */
        const struct elf_segment *load =
            elf_file_load_at(slim ? &slim->elf : &module->state->mapped, address);
        const struct elf_image *file =
            load && load->flags & PF_W ? NULL : module_image(target, module, IMAGE_FILE);
        if (file)
            bytes = constant_in_file(file, address);
    }
    size = MIN(size, bytes.size);
    if (size)
        memcpy(out, bytes.data, size);
    return size;
}

/* The first of the module's images that has dynamic symbols, or NULL. */
static const struct elf_file *exports_of(const struct target *target, struct module *module)
{
    struct module_state *state = module->state;
    const struct elf_image *image = module_image(target, module, IMAGE_SIDECAR);
    if (image && elf_file_section_of_type(&image->elf, SHT_DYNSYM))
        return &image->elf;
    if (!state->exports_sought)
        read_exports(target, module, &state->exports);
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
    uint64_t value;
    if (!file || !elf_find_export(file, name, &value))
        return false;
    *address = module->bias + value;
    return true;
}
