#include "capture/write/make_sidecar.h"
#include "elf/elf_file.h"
#include "elf/elf_write.h"
#include "format/sidecar.h"
#include "io/file.h"
#include "process/module_state.h"

/* The slim image of a module that a sidecar stores: what unwinding and naming need, and no more. */

struct image_request {
    const address_list *pcs; /* Sorted addresses of the file, if only they need symbols; or NULL. */
    uint64_t dwarf_limit;    /* Its own DWARF is kept if it is no larger. */
    bool keep_constants;     /* .rodata */
};

#define UNCOVERED_CODE ".text.no_cfi"
#define MAX_IMAGE_CONTENTS (256 * MIB)
#define MAX_UNCOVERED (2 * MIB)
/* In a larger section, looking at the padding after each function would page in all of it. */
#define MAX_INSPECTED_SECTION (4 * MIB)

enum { MAX_PIECES = 2048, JOIN_DISTANCE = 256, FUNCTION_ALIGNMENT = 16 };
enum { NAME_SIZE = sizeof(GElf_Word) }; /* st_name, which comes first in both classes. */

/* The extents of the FDEs. Only those count whose pc_begin and pc_range take four bytes each. */
static void find_covered(const struct elf_file *file, range_set *out)
{
    const struct frame_index index = frame_index_of(file);
    const struct elf_section *frames = elf_file_section(file, ".eh_frame");
    for (size_t i = 0; frames && i < index.count; i++) {
        const struct frame_index_entry entry = frame_index_at(&index, i);
        const uint64_t start = entry.start, field = entry.record + 8;
        const uint64_t at = field - frames->address;
        if (field + (uint64_t)sign_extend(span_uint(frames->bytes, at, 4), 4) == start &&
            (!out->count || start >= VEC_LAST(out)->start))
            ranges_add(out, start, start + span_uint(frames->bytes, at + 4, 4));
    }
}

static bool is_padding(const struct elf_section *section, struct range gap)
{
    /* The bytes that make up the no-ops and traps of x86 and aarch64. */
    static const uint8_t fillers[] = {0x00, 0x03, 0x0f, 0x1f, 0x20, 0x26, 0x2e, 0x40, 0x44, 0x66,
                                      0x74, 0x76, 0x80, 0x84, 0x8d, 0x90, 0xb4, 0xb6, 0xcc, 0xd5};
    const uint64_t size = gap.end - gap.start;
    const struct span bytes = span_slice(section->bytes, gap.start - section->address, size);
    if (size < FUNCTION_ALIGNMENT && gap.end % FUNCTION_ALIGNMENT == 0 &&
        (section->size > MAX_INSPECTED_SECTION || !bytes.data))
        return true;
    for (size_t i = 0; i < bytes.size; i++)
        if (!memchr(fillers, bytes.data[i], sizeof fillers))
            return false;
    return bytes.data || size == 1;
}

static void find_gaps(const struct elf_section *section, const range_set *covered, range_set *out)
{
    const uint64_t end = section->address + section->size;
    size_t next = VEC_COUNT_UP_TO(covered, end, section->address);
    for (uint64_t at = section->address; at < end; next++) {
        const struct range function =
            next < covered->count ? covered->items[next] : (struct range){end, end};
        const struct range gap = {at, MIN(function.start, end)};
        at = function.end;
        if (gap.start >= gap.end || is_padding(section, gap))
            continue;
        if (out->count && gap.start - VEC_LAST(out)->end < JOIN_DISTANCE)
            VEC_LAST(out)->end = gap.end;
        else
            VEC_PUSH(out, gap);
    }
}

/* Appends sections with the code that has no unwind data: that is unwound by its instructions. */
static void add_uncovered_code(const struct target *target, const struct module *module,
                               const struct elf_file *source, struct elf_file *slim)
{
    AUTO_VEC range_set covered = {0}, gaps = {0};
    find_covered(source, &covered);
    uint64_t room = MAX_UNCOVERED, done = 0;
    const size_t limit = slim->sections.count + MAX_PIECES;
    AUTO_VEC VEC(struct elf_section) code = {0};
    VEC_EACH (section, &source->sections)
        if (section->flags & SHF_EXECINSTR)
            VEC_PUSH(&code, *section);
    VEC_SORT_BY(&code, address);
    VEC_EACH (section, &code) {
        if (section->address < done || section->size > UINT64_MAX - section->address)
            continue;
        done = section->address + section->size;
        gaps.count = 0;
        find_gaps(section, &covered, &gaps);
        VEC_EACH (gap, &gaps) {
            const uint64_t size = gap->end - gap->start;
            if (size > room || slim->sections.count == limit)
                continue;
            const struct span bytes =
                section->bytes.data
                    ? span_slice(section->bytes, gap->start - section->address, size)
                    : module_copy(target, module, gap->start, size);
            room -= bytes.size;
            if (bytes.size)
                VEC_PUSH(&slim->sections, (struct elf_section){.name = UNCOVERED_CODE,
                                                               .type = SHT_PROGBITS,
                                                               .flags = SHF_ALLOC | SHF_EXECINSTR,
                                                               .address = gap->start,
                                                               .bytes = bytes});
        }
    }
}

struct symbol {
    uint64_t value, size;
    size_t index;
};

typedef VEC(struct symbol) symbol_list;

static bool is_one_of(const char *name, const char *const *names)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names;
}

static bool is_always_kept(const struct elf_section *section)
{
    static const char *const names[] = {".eh_frame",     ".eh_frame_hdr",  ".debug_frame",
                                        ".zdebug_frame", ".gnu_debugdata", ".gnu_debuglink",
                                        ".dynstr",       UNCOVERED_CODE,   NULL};
    return is_one_of(section->name, names) || section->type == SHT_DYNSYM ||
           section->type == SHT_HASH || section->type == SHT_GNU_HASH ||
           (section->type == SHT_NOTE && section->flags & SHF_ALLOC);
}

static bool is_line_dwarf(const struct elf_section *section)
{
    static const char *const names[] = {LINE_DWARF_SECTIONS, ".gnu_debugaltlink", NULL};
    return is_one_of(section->name, names);
}

static size_t first_pc_from(const address_list *pcs, uint64_t address)
{
    return address ? sorted_count_up_to(pcs->items, pcs->count, sizeof address, 0, address - 1) : 0;
}

/* Keeps those that cover a pc, and the nearest below each: it may have no size, or end the reach
 * of one that has none. */
static void keep_needed(symbol_list *symbols, const address_list *pcs)
{
    AUTO_FREE uint64_t *nearest = xcalloc(pcs->count + 1, sizeof *nearest);
    VEC_EACH (symbol, symbols) {
        uint64_t *best = &nearest[first_pc_from(pcs, symbol->value)];
        *best = MAX(*best, symbol->value);
    }
    size_t kept = 0;
    VEC_EACH (symbol, symbols) {
        const size_t pc = first_pc_from(pcs, symbol->value);
        if (pc < pcs->count &&
            (symbol->value == nearest[pc] || pcs->items[pc] - symbol->value < symbol->size))
            symbols->items[kept++] = *symbol;
    }
    symbols->count = kept;
}

static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *first = left, *second = right;
    return first->value != second->value ? compare_u64(first->value, second->value)
                                         : compare_u64(first->index, second->index);
}

static bool make_symbols(const struct elf_file *file, const address_list *pcs, byte_buffer *entries,
                         byte_buffer *names)
{
    const struct elf_section *table = elf_file_section_of_type(file, SHT_SYMTAB);
    if (!table)
        return false;
    const size_t size = ELF_SIZE(file->header.wide, Sym);
    AUTO_VEC symbol_list symbols = {0};
    for (size_t i = 0; i < elf_symbol_count(file, table); i++) {
        const Elf64_Sym symbol = elf_symbol_at(file, table, i);
        if (elf_symbol_is_function(file, &symbol))
            VEC_PUSH(&symbols, (struct symbol){symbol.st_value, symbol.st_size, i});
    }
    if (pcs)
        keep_needed(&symbols, pcs);
    VEC_SORT(&symbols, compare_symbols);
    byte_buffer_append(entries, NULL, size);
    byte_buffer_append(names, NULL, 1);
    const struct span strings = elf_file_strings(file, table);
    VEC_EACH (symbol, &symbols) {
        const struct span entry = span_slice(table->bytes, symbol->index * size, size);
        struct cursor cursor = cursor_at(strings, span_uint(entry, 0, NAME_SIZE));
        const char *name = cursor_string(&cursor);
        /* Names may share their bytes, but in no real file to this extent. */
        if (!name || names->count > 8 * (uint64_t)strings.size)
            break;
        put_uint(entries, names->count, NAME_SIZE);
        byte_buffer_append(entries, entry.data + NAME_SIZE, size - NAME_SIZE);
        byte_buffer_append(names, name, strlen(name) + 1);
    }
    return true;
}

static void add_symbol_sections(struct elf_file *slim, const byte_buffer *entries,
                                const byte_buffer *names)
{
    const struct elf_section table = {.name = ".symtab",
                                      .type = SHT_SYMTAB,
                                      .link = (uint32_t)slim->sections.count + 1,
                                      .info = 1,
                                      .alignment = 8,
                                      .entry_size = ELF_SIZE(slim->header.wide, Sym),
                                      .bytes = {entries->items, entries->count}};
    VEC_PUSH(&slim->sections, table);
    VEC_PUSH(&slim->sections, (struct elf_section){.name = ".strtab",
                                                   .type = SHT_STRTAB,
                                                   .bytes = {names->items, names->count}});
}

/* The one that was set, or else the system's by build id. The caller unmaps it in any case. */
static bool map_debug_file(const struct module *module, struct elf_image *out)
{
    const char *known = module->state->debug_path;
    if (!known && !module->build_id.size)
        return false;
    AUTO_FREE char *path =
        known ? xstrdup(known) : elf_debug_path("/usr/lib/debug", module->build_id);
    struct stat status;
    AUTO_CLOSE const int fd = file_open_regular(path, &status);
    return fd >= 0 && elf_image_map(out, fd) &&
           (known || elf_image_has_build_id(out, module->build_id));
}

static const struct elf_image *best_source(const struct target *target, struct module *module)
{
    for (enum image_origin origin = IMAGE_SIDECAR; origin <= IMAGE_MEMORY; origin++) {
        const struct elf_image *image = module_image(target, module, origin);
        if (image && image->elf.sections.count && image->elf.sections.count < SHN_LORESERVE / 2)
            return image;
    }
    return NULL;
}

static uint64_t copy_sections(const struct elf_file *source, const struct image_request *request,
                              struct elf_file *slim)
{
    uint64_t dwarf_size = 0, total = 0;
    VEC_EACH (section, &source->sections)
        dwarf_size += is_line_dwarf(section) ? section->bytes.size : 0;
    const bool with_dwarf = dwarf_size <= request->dwarf_limit;
    VEC_EACH (section, &source->sections) {
        VEC_PUSH(&slim->sections, *section);
        if (total + section->bytes.size <= MAX_IMAGE_CONTENTS &&
            (is_always_kept(section) || (with_dwarf && is_line_dwarf(section)) ||
             (request->keep_constants && strcmp(section->name, ".rodata") == 0)))
            total += section->bytes.size;
        else if (section->type == SHT_SYMTAB || section->type == SHT_STRTAB)
            *VEC_LAST(&slim->sections) = (struct elf_section){.name = ""}; /* They are made anew. */
        else
            VEC_LAST(&slim->sections)->bytes = (struct span){NULL, 0};
    }
    return with_dwarf ? dwarf_size : 0;
}

/* Appends the image, or nothing if the module has no source. Sections keep their numbers. Returns
 * the size of the DWARF that it kept. */
static uint64_t sidecar_image_write(const struct target *target, struct module *module,
                                    const struct image_request *request, byte_buffer *out)
{
    const struct elf_image *image = best_source(target, module);
    if (!image)
        return 0;
    const struct elf_file *source = &image->elf;
    struct elf_file slim = {.header = source->header, .segments = source->segments};
    const uint64_t dwarf_size = copy_sections(source, request, &slim);

    AUTO_VEC byte_buffer entries = {0}, names = {0};
    struct elf_image debug = {0};
    if (make_symbols(source, request->pcs, &entries, &names) ||
        (map_debug_file(module, &debug) &&
         make_symbols(&debug.elf, request->pcs, &entries, &names)))
        add_symbol_sections(&slim, &entries, &names);
    elf_image_unmap(&debug);
    if (image != &module->state->images[IMAGE_SIDECAR])
        add_uncovered_code(target, module, source, &slim);
    elf_file_write_slim(&slim, out);
    VEC_FREE(&slim.sections);
    return dwarf_size;
}

/* How much of their own DWARF one module, and all together, may bring. */
#define FULL_DWARF_EACH (4 * MIB)
#define FULL_DWARF_TOTAL (32 * MIB)
#define SMALL_DWARF_EACH (1 * MIB)
#define SMALL_DWARF_TOTAL (2 * MIB)
#define MAX_ALL_IMAGES (1 * GIB)

enum { SEEN_WORDS = 4093 };

struct maker {
    const struct target *target;
    address_list *pcs; /* For each module; NULL if everything is kept. */
    uint64_t dwarf_room, image_bytes;
    uint64_t seen[SEEN_WORDS]; /* Stacks repeat the same few return addresses. */
};

static bool may_be_code(const struct module *module, uint64_t address)
{
    const struct elf_segment *load =
        elf_file_load_at(&module->state->mapped, address - module->bias);
    return !load || load->flags & PF_X;
}

static void note_word(struct maker *maker, uint64_t word)
{
    const struct target *target = maker->target;
    if (maker->seen[word % SEEN_WORDS] == word)
        return;
    maker->seen[word % SEEN_WORDS] = word;
    if (target->threads.count)
        word &= ~target->threads.items[0].signature_mask;
    /* A return address is named by the call before it, which may be a module's last bytes. */
    for (uint64_t back = 0; back < 2; back++) {
        const struct module *module = target_module_at(target, word - back);
        if (module && may_be_code(module, word - back))
            VEC_PUSH(&maker->pcs[module - target->modules.items], word - back - module->bias);
    }
}

static void note_range(struct maker *maker, struct range range)
{
    const struct memory *memory = &maker->target->memory;
    const size_t word = maker->target->arch->word_size;
    uint8_t chunk[4096];
    for (uint64_t at = align_up(range.start, word); at + word <= range.end && at >= range.start;) {
        const size_t wanted = MIN(range.end - at, sizeof chunk - at % sizeof chunk);
        const struct span bytes = {chunk, memory->read(memory->source, at, chunk, wanted)};
        for (size_t i = 0; i + word <= bytes.size; i += word)
            note_word(maker, span_uint(bytes, i, word));
        at += wanted;
    }
}

static void find_pcs(struct maker *maker, const struct byte_set *kept)
{
    const struct target *target = maker->target;
    maker->pcs = xcalloc(target->modules.count + 1, sizeof *maker->pcs);
    AUTO_VEC range_set batch = {0};
    for (size_t position = 0; byte_set_next(kept, &position, &batch);)
        VEC_EACH (range, &batch)
            note_range(maker, *range);
    VEC_EACH (thread, &target->threads) {
        note_word(maker, thread->registers.pc);
        for (size_t i = 0; i < MAX_REGISTERS; i++)
            note_word(maker, thread->registers.values[i]);
    }
    for (size_t i = 0; i < target->modules.count; i++)
        VEC_SORT(&maker->pcs[i], compare_u64_items);
}

/* From an earlier sidecar, or from a file that is proven to be the mapped one. */
static void identify_file(const struct target *target, const struct module *module,
                          struct sidecar_module *out)
{
    const struct module_sources *sources = &target->module_store->sources;
    const struct module_state *state = module->state;
    const struct elf_image *file = &state->images[IMAGE_FILE];
    out->file_size = state->file_size;
    out->file_hash = state->file_hash;
    if (state->file_size || !file->bytes.data || state->in_doubt)
        return;
    out->file_size = file->bytes.size;
    if (module->build_id.size)
        return;
    struct stat status;
    AUTO_CLOSE const int fd = sources->open_mapped
                                  ? sources->open_mapped(sources->context, &state->mapping)
                                  : file_open_regular(file->path, &status);
    if (fd >= 0)
        out->file_hash = file_hash(fd);
}

static struct span make_image(struct maker *maker, struct module *module)
{
    const address_list *pcs =
        maker->pcs ? &maker->pcs[module - maker->target->modules.items] : NULL;
    const bool is_jvm = is_libjvm(module->path);
    if ((pcs && !pcs->count && !is_jvm) || maker->image_bytes > MAX_ALL_IMAGES)
        return (struct span){NULL, 0};
    const struct image_request request = {
        .pcs = pcs,
        .dwarf_limit = MIN(maker->dwarf_room, pcs ? SMALL_DWARF_EACH : FULL_DWARF_EACH),
        /* The JVM's version and the names of its stubs, which a full core may be told to omit. */
        .keep_constants = !pcs && is_jvm};
    byte_buffer image = {0};
    maker->dwarf_room -= sidecar_image_write(maker->target, module, &request, &image);
    maker->image_bytes += image.count;
    return (struct span){image.items, image.count};
}

static struct sidecar_module describe_module(struct maker *maker, struct module *module)
{
    struct sidecar_module described = {.path = module->path,
                                       .start = module->start,
                                       .end = module->end,
                                       .bias = module->bias,
                                       .is_executable = module->is_executable,
                                       .build_id = module->build_id,
                                       .image = make_image(maker, module)};
    identify_file(maker->target, module, &described);
    return described;
}

uint64_t sidecar_guess_size(const struct target *target)
{
    uint64_t size = 0;
    VEC_EACH (module, &target->modules)
        size += module->end - module->start;
    return size / 3; /* Symbols and unwind data, in a typical library. */
}

void sidecar_of_target(const struct target *target, const struct vm_tables *tables,
                       const struct byte_set *kept, byte_buffer *out)
{
    struct maker maker = {.target = target,
                          .dwarf_room = kept ? SMALL_DWARF_TOTAL : FULL_DWARF_TOTAL};
    AUTO_VEC byte_buffer text = {0};
    struct sidecar sidecar = {.id = target->capture.id, .process = target->process};
    if (tables && !vm_tables_problem(tables)) {
        vm_tables_save(tables, &text);
        sidecar.jvm_tables = (struct span){text.items, text.count};
        sidecar.jvm_name = vm_tables_vm_name(tables);
        sidecar.jvm_version = vm_tables_version(tables);
    }
    if (kept)
        find_pcs(&maker, kept);
    else
        sidecar.footprint = target->footprint;
    if (target->diagnostics.incomplete && !target->module_store->sources.open_mapped)
        VEC_EACH (warning, &target->diagnostics.warnings)
            VEC_PUSH(&sidecar.losses, *warning);
    VEC_EACH (thread, &target->threads)
        VEC_PUSH(&sidecar.threads,
                 (struct sidecar_thread){thread->tid, thread->host_tid, thread->name,
                                         thread->kernel_frames, thread->kernel_frame_count});
    VEC_EACH (module, &target->modules)
        VEC_PUSH(&sidecar.modules, describe_module(&maker, module));
    sidecar_write(&sidecar, out);
    VEC_EACH (module, &sidecar.modules)
        free((void *)module->image.data);
    for (size_t i = 0; maker.pcs && i < target->modules.count; i++)
        VEC_FREE(&maker.pcs[i]);
    free(maker.pcs);
    sidecar_free(&sidecar);
}
