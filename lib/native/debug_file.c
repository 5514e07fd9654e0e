#include "native/debug_file.h"

#include "base/hex.h"
#include "input/file.h"
#include "native/debuginfod.h"
#include "native/unpack.h"

#include <errno.h>
#include <libdeflate.h>

struct wanted {
    struct library *library;
    struct elf_image *file;
    struct span build_id;
    const char *name; /* Without a folder. */
    bool has_checksum;
    uint32_t checksum;
};

static bool matches(const struct wanted *wanted)
{
    const struct elf_image *file = wanted->file;
    if (wanted->build_id.size)
        return elf_image_has_build_id(file, wanted->build_id);
    return wanted->has_checksum &&
           libdeflate_crc32(0, file->bytes.data, file->bytes.size) == wanted->checksum;
}

/* A copy of the stripped module has the right build id too. */
static bool is_useful(const struct wanted *wanted)
{
    return wanted->file == &wanted->library->shared_debug_file ||
           elf_image_section(wanted->file, ".symtab") ||
           unpack_find_dwarf(wanted->file, ".debug_info");
}

static bool try_path(const struct wanted *wanted, const char *format, ...) PRINTF_LIKE(2);
static bool try_path(const struct wanted *wanted, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *path = xvasprintf(format, arguments);
    va_end(arguments);
    struct library *library = wanted->library;
    struct elf_image *file = wanted->file;
    struct stat status;
    AUTO_CLOSE const int fd = file_open_regular(path, &status);
    if (fd < 0) {
        if (errno == EINVAL || errno == EACCES)
            library_note(library, "%s is not a readable, regular file", path);
        return false;
    }
    file->path = arena_strdup(&library->native->arena, path);
    if (!elf_image_map(file, fd) || !matches(wanted))
        library_note(library, "%s is from another build, or damaged", path);
    else if (is_useful(wanted))
        return true;
    elf_image_unmap(file);
    return false;
}

static const char *folder_of(const struct wanted *wanted, const char *path)
{
    return arena_string(&wanted->library->native->arena, path, (size_t)(lbasename(path) - path));
}

static bool search_folder(const struct wanted *wanted, const char *root, const char *folder)
{
    AUTO_FREE char *id = hex_text(wanted->build_id);
    return (id[0] && try_path(wanted, "%s%s/.build-id/%.2s/%s.debug", root, folder, id, id + 2)) ||
           try_path(wanted, "%s%s/%s", root, folder, wanted->name) ||
           try_path(wanted, "%s%s%s%s", root, folder,
                    folder_of(wanted, wanted->library->module->path), wanted->name);
}

static bool search_debug_folders(const struct wanted *wanted)
{
    static const char SYSTEM_FOLDER[] = "/usr/lib/debug";
    const struct native_options *options = &wanted->library->native->options;
    VEC_EACH (folder, &options->debug_dirs)
        if (search_folder(wanted, "", *folder))
            return true;
    return (options->sysroot && search_folder(wanted, options->sysroot, SYSTEM_FOLDER)) ||
           search_folder(wanted, "", SYSTEM_FOLDER);
}

static bool search_beside(const struct wanted *wanted, const char *root, const char *path)
{
    if (!root || !path)
        return false;
    const char *folder = folder_of(wanted, path);
    return try_path(wanted, "%s%s%s", root, folder, wanted->name) ||
           try_path(wanted, "%s%s.debug/%s", root, folder, wanted->name);
}

static bool search_beside_executable(const struct wanted *wanted)
{
    const struct native *native = wanted->library->native;
    VEC_EACH (module, &native->target->modules) {
        if (!module->is_executable)
            continue;
        const struct elf_image *file = library_image(library_at(native, module->start), IMAGE_FILE);
        return search_beside(wanted, "", file ? file->path : module->path);
    }
    return false;
}

static bool search_unstripped_copy(const struct wanted *wanted)
{
    const struct library *library = wanted->library;
    VEC_EACH (folder, &library->native->options.debug_dirs)
        if (wanted->build_id.size &&
            try_path(wanted, "%s/%s", *folder, lbasename(library->module->path)))
            return true;
    return false;
}

static void read_link(struct wanted *wanted)
{
    struct library *library = wanted->library;
    const struct elf_section *section =
        elf_image_section(library_best_image(library), ".gnu_debuglink");
    struct cursor link = cursor_at(section ? section->bytes : (struct span){0}, 0);
    const char *name = cursor_string(&link);
    link = cursor_at(link.span, align_up(link.position, 4));
    wanted->checksum = (uint32_t)cursor_uint(&link, 4);
    wanted->has_checksum = name && !link.failed;
    wanted->name = wanted->has_checksum ? lbasename(name)
                                        : arena_printf(&library->native->arena, "%s.debug",
                                                       lbasename(library->module->path));
}

static bool search_everywhere(struct wanted *wanted)
{
    struct library *library = wanted->library;
    const char *path = library->module->path;
    const struct elf_image *own = library->images[IMAGE_FILE];
    read_link(wanted);
    return (wanted->build_id.size || wanted->has_checksum) &&
           (search_debug_folders(wanted) || search_beside(wanted, "", own ? own->path : NULL) ||
            search_beside(wanted, library->native->options.sysroot, path) ||
            search_beside(wanted, "", path) || search_beside_executable(wanted) ||
            search_unstripped_copy(wanted) ||
            debuginfod_fetch(library, FETCH_DEBUG_FILE, wanted->build_id, wanted->file));
}

const struct elf_image *debug_file_of(struct library *library)
{
    struct elf_image *file = &library->debug_file;
    struct wanted wanted = {library, file, .build_id = library->module->build_id};
    if (!file->sought && search_everywhere(&wanted))
        module_set_debug_file(library->native->target, library->module, file->path);
    file->sought = true;
    return file->bytes.data ? file : NULL;
}

/* The link names the place where a package installs the file, which --debug-dir stands in for. */
static bool search_moved_link(const struct wanted *wanted, const char *path)
{
    static const char MARK[] = "/lib/debug/";
    const char *rest = strstr(path, MARK);
    VEC_EACH (folder, &wanted->library->native->options.debug_dirs)
        if (rest && try_path(wanted, "%s/%s", *folder, rest + strlen(MARK)))
            return true;
    return false;
}

const struct elf_image *debug_file_shared(struct library *library, const struct elf_image *user,
                                          struct span link_bytes)
{
    struct elf_image *file = &library->shared_debug_file;
    struct cursor link = cursor_at(link_bytes, 0);
    const char *path = cursor_string(&link);
    const struct span id = span_slice(link.span, link.position, cursor_remaining(&link));
    if (!path || !id.size || id.size > MAX_BUILD_ID)
        return NULL;
    if (file->bytes.data)
        return elf_image_has_build_id(file, id) ? file : NULL;
    const struct wanted wanted = {library, file, id, .name = lbasename(path)};
    const char *sysroot = library->native->options.sysroot;
    /* A relative link counts from the real file, and a build id's entry is often a symlink. */
    AUTO_FREE char *real = user->path ? realpath(user->path, NULL) : NULL;
    const char *folder =
        path[0] == '/' ? "" : folder_of(&wanted, real ? real : library->module->path);
    if (try_path(&wanted, "%s%s", folder, path) ||
        (sysroot && try_path(&wanted, "%s/%s", sysroot, path)) ||
        search_moved_link(&wanted, path) || search_debug_folders(&wanted) ||
        search_beside(&wanted, "", user->path) ||
        debuginfod_fetch(library, FETCH_DEBUG_FILE, id, file))
        return file;
    library_note(library, "no lines without the dwz file %s", path);
    return NULL;
}

const struct elf_image *debug_file_embedded(struct library *library)
{
    struct elf_image *file = &library->mini_debug;
    file->bytes = unpack_embedded(library, library_best_image(library));
    return elf_file_parse(file->bytes, &file->elf) ? file : NULL;
}
