#include "native/library.h"

#include "input/input.h"

struct library *library_at(const struct native *native, uint64_t address)
{
    const struct module *module = target_module_at(native->target, address);
    return module ? &native->libraries[module - native->target->modules.items] : NULL;
}

void opened_elf_open(struct opened_elf *file, struct span bytes)
{
    file->bytes = bytes;
    file->elf = bytes.size ? elf_memory((char *)bytes.data, bytes.size) : NULL;
    if (file->elf && elf_kind(file->elf) != ELF_K_ELF) {
        elf_end(file->elf);
        file->elf = NULL;
    }
}

void opened_elf_close(struct opened_elf *file)
{
    elf_end(file->elf);
    if (file->is_mapped)
        file_unmap(file->bytes);
    *file = (struct opened_elf){.sought = file->sought};
}

Elf_Scn *opened_elf_section(const struct opened_elf *file, const char *name)
{
    size_t names;
    if (!file || !file->elf || elf_getshdrstrndx(file->elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        const char *found =
            gelf_getshdr(section, &header) ? elf_strptr(file->elf, names, header.sh_name) : NULL;
        if (found && header.sh_type != SHT_NOBITS && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

struct span opened_elf_section_bytes(const struct opened_elf *file, const char *name)
{
    GElf_Shdr header;
    if (!gelf_getshdr(opened_elf_section(file, name), &header))
        return (struct span){0};
    return span_slice(file->bytes, header.sh_offset, header.sh_size);
}

const struct opened_elf *library_image(struct library *library, enum image_origin origin)
{
    struct opened_elf *file = &library->images[origin];
    if (!file->sought) {
        const struct module_image *image =
            module_image(library->native->target, library->module, origin);
        file->sought = true;
        if (image) {
            opened_elf_open(file, image->bytes);
            file->path = image->path;
        }
    }
    return file->elf ? file : NULL;
}

const struct opened_elf *library_best_image(struct library *library)
{
    const struct opened_elf *file = NULL;
    for (enum image_origin origin = IMAGE_SIDECAR; !file && origin <= IMAGE_MEMORY; origin++)
        file = library_image(library, origin);
    return file;
}

void library_deinit(struct library *library)
{
    dwfl_end(library->dwfl);
    dwarf_end(library->dwarf);
    dwarf_end(library->shared_dwarf);
    for (size_t i = 0; i < ARRAY_SIZE(library->tables); i++)
        symbol_table_deinit(&library->tables[i]);
    for (size_t i = 0; i < ARRAY_SIZE(library->images); i++)
        opened_elf_close(&library->images[i]);
    opened_elf_close(&library->debug_file);
    opened_elf_close(&library->shared_debug_file);
    opened_elf_close(&library->mini_debug);
}
