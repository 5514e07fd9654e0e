#include "native/library.h"

#include "input/input.h"
#include "native/debuginfod.h"

#include <elfutils/libdwelf.h>

struct library *library_at(const struct native *native, uint64_t address)
{
    const struct module *module = target_module_at(native->target, address);
    return module ? &native->libraries[module - native->target->modules.items] : NULL;
}

void opened_elf_open(struct opened_elf *file, struct span bytes)
{
    struct elf_header header;
    file->bytes = bytes;
    if (!elf_parse_header(bytes, &header))
        return;
    elf_file_parse(bytes, &file->parts);
    file->elf = elf_memory((char *)bytes.data, bytes.size);
}

void opened_elf_map(struct opened_elf *file, int fd, const char *path)
{
    opened_elf_open(file, file_map(fd));
    close(fd);
    file->is_mapped = true;
    file->path = path;
}

void opened_elf_close(struct opened_elf *file)
{
    elf_end(file->elf);
    elf_file_free(&file->parts);
    if (file->is_mapped)
        file_unmap(file->bytes);
    *file = (struct opened_elf){.sought = file->sought};
}

bool opened_elf_has_build_id(const struct opened_elf *file, struct span id)
{
    const void *found;
    return file->elf && dwelf_elf_gnu_build_id(file->elf, &found) == (ssize_t)id.size &&
           memcmp(found, id.data, id.size) == 0;
}

const struct elf_section *opened_elf_section(const struct opened_elf *file, const char *name)
{
    return file ? elf_file_section(&file->parts, name) : NULL;
}

bool opened_elf_has_dwarf(const struct opened_elf *file, const char *ending)
{
    AUTO_FREE char *plain = xasprintf(".debug_%s", ending);
    AUTO_FREE char *packed = xasprintf(".zdebug_%s", ending);
    return opened_elf_section(file, plain) || opened_elf_section(file, packed);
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

static const struct opened_elf *downloaded_image(struct library *library)
{
    struct opened_elf *file = &library->downloaded;
    if (!file->sought && library->module->path[0] != '[')
        debuginfod_fetch(library, FETCH_EXECUTABLE, library->module->build_id, file);
    file->sought = true;
    return file->elf ? file : NULL;
}

const struct opened_elf *library_best_image(struct library *library)
{
    const struct opened_elf *file = library_image(library, IMAGE_SIDECAR);
    if (!file)
        file = library_image(library, IMAGE_FILE);
    if (!file)
        file = downloaded_image(library);
    return file ? file : library_image(library, IMAGE_MEMORY);
}

const struct elf_section *library_code_section(struct library *library, uint64_t address)
{
    const struct opened_elf *image = library_best_image(library);
    if (image)
        VEC_EACH (section, &image->parts.sections)
            if (section->flags & SHF_EXECINSTR &&
                address - library->module->bias - section->address < section->size)
                return section;
    return NULL;
}

void library_note(struct library *library, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *note = xvasprintf(format, arguments);
    va_end(arguments);
    const char *log = library->debug_log ? library->debug_log : "";
    if (!strstr(log, note))
        library->debug_log = arena_printf(&library->native->arena, "%s; %s", log, note);
}

void library_close_files(struct library *library)
{
    for (size_t i = 0; i < ARRAY_SIZE(library->images); i++)
        opened_elf_close(&library->images[i]);
    opened_elf_close(&library->downloaded);
    opened_elf_close(&library->debug_file);
    opened_elf_close(&library->shared_debug_file);
    opened_elf_close(&library->mini_debug);
}
