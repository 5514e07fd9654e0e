#include "native/library.h"

#include "native/debuginfod.h"

struct library *library_at(const struct native *native, uint64_t address)
{
    const struct module *module = target_module_at(native->target, address);
    return module ? &native->libraries[module - native->target->modules.items] : NULL;
}

const struct elf_image *library_image(struct library *library, enum image_origin origin)
{
    return library->images[origin] = module_image(library->native->target, library->module, origin);
}

static const struct elf_image *downloaded_image(struct library *library)
{
    struct elf_image *file = &library->downloaded;
    if (!file->sought && library->module->path[0] != '[')
        debuginfod_fetch(library, FETCH_EXECUTABLE, library->module->build_id, file);
    file->sought = true;
    return file->bytes.data ? file : NULL;
}

const struct elf_image *library_best_image(struct library *library)
{
    const struct elf_image *file = library_image(library, IMAGE_SIDECAR);
    if (!file)
        file = library_image(library, IMAGE_FILE);
    if (!file)
        file = downloaded_image(library);
    return file && file->elf.sections.count ? file : library_image(library, IMAGE_MEMORY);
}

const struct elf_section *library_code_section(struct library *library, uint64_t address)
{
    const struct elf_image *image = library_best_image(library);
    if (image)
        VEC_EACH (section, &image->elf.sections)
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

static bool take_share(uint64_t wanted, uint64_t *used, uint64_t *left)
{
    if (wanted > *left || *used + wanted > *left - wanted)
        return false;
    *used += wanted;
    *left -= wanted;
    return true;
}

bool library_reserve(struct library *library, const char *what, uint64_t bytes)
{
    if (take_share(bytes, &library->bytes_used, &library->native->bytes_left))
        return true;
    library_note(library, "%s is past the limit on memory", what);
    return false;
}

bool library_spend(struct library *library, const char *what, uint64_t effort)
{
    enum { ORDINARY_EFFORT = 2048 };
    if (effort <= ORDINARY_EFFORT ||
        take_share(effort, &library->effort_used, &library->native->effort_left))
        return true;
    library_note(library, "its %s is past the limit on time", what);
    return false;
}

void library_close_files(struct library *library)
{
    elf_image_unmap(&library->downloaded);
    elf_image_unmap(&library->debug_file);
    elf_image_unmap(&library->shared_debug_file);
    elf_file_free(&library->mini_debug.elf);
}
