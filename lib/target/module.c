/* A module's images: loaded on first use, and read behind the target's own memory. */
#include "sidecar/sidecar.h"
#include "target/module_state.h"

static void rebuild_from_memory(const struct target *target, const struct module *module,
                                struct elf_image *out)
{
    struct elf_file parts = {0};
    module_read_exports(target, module, &parts);
    const size_t count = parts.sections.count;
    module_read_unwind_data(target, module, &parts);
    if (parts.sections.count > count || elf_file_section_of_type(&parts, SHT_DYNSYM)) {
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
    uint64_t value;
    if (!file || !elf_find_export(file, name, &value))
        return false;
    *address = module->bias + value;
    return true;
}
