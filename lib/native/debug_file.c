#include "native/debug_file.h"

#include "input/input.h"
#include "native/cfi.h"

#include <archive.h>
#include <elfutils/libdwelf.h>
#include <stdio.h>
#include <zlib.h>

enum { MAX_EMBEDDED_SIZE = 256 * MIB, UNPACK_STEP = 64 * KIB };

struct wanted {
    struct library *library;
    struct opened_elf *file;
    struct span build_id;
    const char *link; /* May be NULL. */
    uint32_t checksum;
};

const char *build_id_text(struct arena *arena, struct span id)
{
    char *text = id.size ? arena_alloc(arena, 2 * id.size + 1) : NULL;
    for (size_t i = 0; i < id.size; i++)
        snprintf(text + 2 * i, 3, "%02x", id.data[i]);
    return text;
}

static bool matches(const struct wanted *wanted)
{
    const struct opened_elf *file = wanted->file;
    const void *id;
    if (!wanted->build_id.size)
        return wanted->link && crc32_z(0, file->bytes.data, file->bytes.size) == wanted->checksum;
    return dwelf_elf_gnu_build_id(file->elf, &id) == (ssize_t)wanted->build_id.size &&
           memcmp(id, wanted->build_id.data, wanted->build_id.size) == 0;
}

static bool try_descriptor(const struct wanted *wanted, int fd, const char *path)
{
    struct library *library = wanted->library;
    struct arena *arena = &library->native->arena;
    struct opened_elf *file = wanted->file;
    if (fd < 0)
        return false;
    opened_elf_open(file, file_map(fd));
    close(fd);
    file->is_mapped = true;
    file->path = arena_strdup(arena, path);
    if (file->elf && matches(wanted))
        return true;
    opened_elf_close(file);
    library->debug_log = arena_printf(arena, "%s; %s is from another build",
                                      library->debug_log ? library->debug_log : "", path);
    return false;
}

static bool try_path(const struct wanted *wanted, const char *format, ...) PRINTF_LIKE(2);
static bool try_path(const struct wanted *wanted, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *path = xvasprintf(format, arguments);
    va_end(arguments);
    struct stat status;
    return try_descriptor(wanted, file_open_regular(path, &status), path);
}

static const char *folder_of(struct arena *arena, const char *path)
{
    return arena_string(arena, path, (size_t)(lbasename(path) - path));
}

static bool search_folder(const struct wanted *wanted, const char *root, const char *folder)
{
    struct arena *arena = &wanted->library->native->arena;
    const char *id = build_id_text(arena, wanted->build_id);
    const char *path = wanted->library->module->path;
    if (id && try_path(wanted, "%s%s/.build-id/%.2s/%s.debug", root, folder, id, id + 2))
        return true;
    const char *name =
        wanted->link ? wanted->link : arena_printf(arena, "%s.debug", lbasename(path));
    return (id || wanted->link) &&
           (try_path(wanted, "%s%s/%s", root, folder, name) ||
            try_path(wanted, "%s%s/%s%s", root, folder, folder_of(arena, path), name));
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
    if (!root || !path || !wanted->link)
        return false;
    const char *folder = folder_of(&wanted->library->native->arena, path);
    return try_path(wanted, "%s%s%s", root, folder, wanted->link) ||
           try_path(wanted, "%s%s.debug/%s", root, folder, wanted->link);
}

static bool download(const struct wanted *wanted)
{
    struct library *library = wanted->library;
    if (!library->native->options.debuginfod || !wanted->build_id.size || !cfi_open(library))
        return false;
    AUTO_FREE char *path = NULL;
    const int fd =
        dwfl_standard_find_debuginfo(library->dwfl_module, NULL, "", 0, NULL, NULL, 0, &path);
    return try_descriptor(wanted, fd, path ? path : "debuginfod");
}

const struct opened_elf *debug_file_of(struct library *library)
{
    struct opened_elf *file = &library->debug_file;
    if (!file->sought) {
        file->sought = true;
        const struct opened_elf *image = library_best_image(library);
        struct wanted wanted = {library, file, library->module->build_id, NULL, 0};
        wanted.link = image ? dwelf_elf_gnu_debuglink(image->elf, &wanted.checksum) : NULL;
        if (wanted.link && strchr(wanted.link, '/'))
            wanted.link = NULL;
        const char *path = library->module->path;
        if (!search_debug_folders(&wanted) &&
            !search_beside(&wanted, "", library->images[IMAGE_FILE].path) &&
            !search_beside(&wanted, library->native->options.sysroot, path) &&
            !search_beside(&wanted, "", path))
            download(&wanted);
    }
    return file->elf ? file : NULL;
}

const struct opened_elf *debug_file_shared(struct library *library, const struct opened_elf *user)
{
    struct cursor link = cursor_at(opened_elf_section_bytes(user, ".gnu_debugaltlink"), 0);
    const char *path = cursor_string(&link);
    const struct wanted wanted = {library, &library->shared_debug_file,
                                  span_slice(link.span, link.position, cursor_remaining(&link)),
                                  NULL, 0};
    const char *sysroot = library->native->options.sysroot;
    if (!path || !wanted.build_id.size)
        return NULL;
    const char *folder =
        path[0] != '/' && user->path ? folder_of(&library->native->arena, user->path) : "";
    const bool found = try_path(&wanted, "%s%s", folder, path) ||
                       (sysroot && try_path(&wanted, "%s/%s", sysroot, path)) ||
                       search_debug_folders(&wanted);
    return found ? wanted.file : NULL;
}

const struct opened_elf *debug_file_embedded(struct library *library)
{
    const struct span packed =
        opened_elf_section_bytes(library_best_image(library), ".gnu_debugdata");
    if (!packed.size)
        return NULL;
    struct archive *archive = archive_read_new();
    struct archive_entry *entry;
    byte_buffer bytes = {0};
    archive_read_support_filter_xz(archive);
    archive_read_support_format_raw(archive);
    bool more = archive_read_open_memory(archive, packed.data, packed.size) == ARCHIVE_OK &&
                archive_read_next_header(archive, &entry) == ARCHIVE_OK;
    while (more && bytes.count < MAX_EMBEDDED_SIZE) {
        VEC_RESERVE(&bytes, bytes.count + UNPACK_STEP);
        const ssize_t size = archive_read_data(archive, bytes.items + bytes.count, UNPACK_STEP);
        more = size > 0;
        bytes.count += more ? (size_t)size : 0;
    }
    archive_read_free(archive);
    opened_elf_open(
        &library->mini_debug,
        (struct span){arena_copy(&library->native->arena, bytes.items, bytes.count), bytes.count});
    VEC_FREE(&bytes);
    return library->mini_debug.elf ? &library->mini_debug : NULL;
}
