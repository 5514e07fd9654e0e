#include "capture/write/describe.h"

#include "capture/write/sidecar_image.h"
#include "format/sidecar.h"
#include "io/file.h"
#include "process/module_state.h"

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
    for (uint64_t at = align_up(range.start, word); at < range.end && at >= range.start;) {
        const size_t wanted = MIN(range.end - at, sizeof chunk - at % sizeof chunk);
        const struct span bytes = {chunk, memory->read(memory->source, at, chunk, wanted)};
        for (size_t i = 0; i + word <= bytes.size; i += word)
            note_word(maker, span_uint(bytes, i, word));
        at += wanted;
    }
}

static void find_pcs(struct maker *maker, const range_set *kept)
{
    const struct target *target = maker->target;
    maker->pcs = xcalloc(target->modules.count + 1, sizeof *maker->pcs);
    VEC_EACH (range, kept)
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
                       struct capture_id id, const range_set *kept, byte_buffer *out)
{
    struct maker maker = {.target = target,
                          .dwarf_room = kept ? SMALL_DWARF_TOTAL : FULL_DWARF_TOTAL};
    AUTO_VEC byte_buffer text = {0};
    struct sidecar sidecar = {.id = id, .process = target->process};
    if (tables && !vm_tables_problem(tables)) {
        vm_tables_save(tables, &text);
        sidecar.jvm_tables = (struct span){text.items, text.count};
        sidecar.jvm_name = vm_tables_vm_name(tables);
        sidecar.jvm_version = vm_tables_version(tables);
    }
    if (kept)
        find_pcs(&maker, kept);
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
