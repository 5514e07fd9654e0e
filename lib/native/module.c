#include "native/module.h"

#include "io/file.h"
#include "native/compressed.h"

#include <dlfcn.h>
#include <errno.h>
#include <libdeflate.h>

/* The only use of the network. The client library is loaded only when --debuginfod needs it. */
enum fetched_kind { FETCH_EXECUTABLE, FETCH_DEBUG_FILE };

struct debuginfod {
    void *client; /* NULL if there is none. */
    const char *failure;
    int (*find[2])(void *client, const uint8_t *id, int size, char **path);
    void (*end)(void *client);
};

static const char *start_client(struct debuginfod *out)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !servers[0])
        return "DEBUGINFOD_URLS names no server";
    void *handle = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    if (!handle)
        return "libdebuginfod.so.1 is not installed";
    void *(*begin)(void) = dlsym(handle, "debuginfod_begin");
    out->find[FETCH_EXECUTABLE] = dlsym(handle, "debuginfod_find_executable");
    out->find[FETCH_DEBUG_FILE] = dlsym(handle, "debuginfod_find_debuginfo");
    out->end = dlsym(handle, "debuginfod_end");
    if (begin && out->find[FETCH_EXECUTABLE] && out->find[FETCH_DEBUG_FILE] && out->end)
        out->client = begin();
    return out->client ? NULL : "its client did not start";
}

/* Opens `out` if downloads are allowed and a server has a file with that build id. */
static bool debuginfod_fetch(struct native_module *module, enum fetched_kind kind,
                             struct span build_id, struct elf_image *out)
{
    struct native *native = module->native;
    if (!native->options.debuginfod || !build_id.size)
        return false;
    if (!native->debuginfod) {
        native->debuginfod = arena_alloc(&native->arena, sizeof *native->debuginfod);
        native->debuginfod->failure = start_client(native->debuginfod);
    }
    const struct debuginfod *server = native->debuginfod;
    if (server->failure) {
        native_module_note(module, "debuginfod: %s", server->failure);
        return false;
    }
    AUTO_FREE char *path = NULL;
    AUTO_CLOSE const int fd =
        server->find[kind](server->client, build_id.data, (int)build_id.size, &path);
    if (fd < 0) {
        native_module_note(module, "debuginfod: %s",
                           fd == -ENOENT ? "no server has it" : strerror(-fd));
        return false;
    }
    out->path = arena_strdup(&native->arena, path);
    if (elf_image_map(out, fd) && elf_image_has_build_id(out, build_id))
        return true;
    elf_image_unmap(out);
    native_module_note(module, "debuginfod: %s is not the file that was asked for", path);
    return false;
}

void debuginfod_close(struct debuginfod *debuginfod)
{
    if (debuginfod && debuginfod->client)
        debuginfod->end(debuginfod->client);
}

struct native_module *native_module_at(const struct native *native, uint64_t address)
{
    const struct module *mapped = target_module_at(native->target, address);
    return mapped ? &native->modules[mapped - native->target->modules.items] : NULL;
}

const struct elf_image *native_module_image(struct native_module *module, enum image_origin origin)
{
    return module->images[origin] = module_image(module->native->target, module->mapped, origin);
}

static const struct elf_image *downloaded_image(struct native_module *module)
{
    struct elf_image *file = &module->downloaded;
    if (!file->sought && module->mapped->path[0] != '[')
        debuginfod_fetch(module, FETCH_EXECUTABLE, module->mapped->build_id, file);
    file->sought = true;
    return file->bytes.data ? file : NULL;
}

const struct elf_image *native_module_best_image(struct native_module *module)
{
    const struct elf_image *file = native_module_image(module, IMAGE_SIDECAR);
    if (!file)
        file = native_module_image(module, IMAGE_FILE);
    if (!file)
        file = downloaded_image(module);
    return file && file->elf.sections.count ? file : native_module_image(module, IMAGE_MEMORY);
}

const struct elf_section *native_module_code_section(struct native_module *module, uint64_t address)
{
    const struct elf_image *image = native_module_best_image(module);
    if (image)
        VEC_EACH (section, &image->elf.sections)
            if (section->flags & SHF_EXECINSTR &&
                address - module->mapped->bias - section->address < section->size)
                return section;
    return NULL;
}

bool native_is_code(const struct native *native, uint64_t address)
{
    const struct mapping *mapping = mappings_find(&native->target->mappings, address);
    if (mapping && mapping->executable)
        return true;
    /* Some cores list no mapping, or no permissions, for code that they leave out. */
    struct native_module *module = native_module_at(native, address);
    const struct elf_image *image = module ? native_module_best_image(module) : NULL;
    if (!image)
        return module && !(mapping && mapping->writable);
    const struct elf_segment *load = elf_file_load_at(&image->elf, address - module->mapped->bias);
    return load && load->flags & PF_X;
}

void native_module_note(struct native_module *module, const char *format, ...)
{
    AUTO_FREE char *note = FORMAT_ARGUMENTS(format);
    const char *log = module->debug_log ? module->debug_log : "";
    if (!strstr(log, note))
        module->debug_log = arena_printf(&module->native->arena, "%s; %s", log, note);
}

static bool take_share(uint64_t wanted, uint64_t *used, uint64_t *left)
{
    if (wanted > *left || *used + wanted > *left - wanted)
        return false;
    *used += wanted;
    *left -= wanted;
    return true;
}

bool native_module_reserve(struct native_module *module, const char *what, uint64_t bytes)
{
    if (take_share(bytes, &module->bytes_used, &module->native->bytes_left))
        return true;
    native_module_note(module, "%s is past the limit on memory", what);
    return false;
}

bool native_module_spend(struct native_module *module, const char *what, uint64_t effort)
{
    enum { ORDINARY_EFFORT = 2048 };
    if (effort <= ORDINARY_EFFORT ||
        take_share(effort, &module->effort_used, &module->native->effort_left))
        return true;
    native_module_note(module, "its %s is past the limit on time", what);
    return false;
}

void native_module_close_files(struct native_module *module)
{
    elf_image_unmap(&module->downloaded);
    elf_image_unmap(&module->debug_file);
    elf_image_unmap(&module->shared_debug_file);
    elf_file_free(&module->mini_debug.elf);
}

/* A search for a separate debug file, which must have the build id or else the checksum. */
struct wanted {
    struct native_module *module;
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
    return wanted->file == &wanted->module->shared_debug_file ||
           elf_image_section(wanted->file, ".symtab") ||
           compressed_find_section(wanted->file, ".debug_info");
}

static bool try_path(const struct wanted *wanted, const char *format, ...) PRINTF_LIKE(2);
static bool try_path(const struct wanted *wanted, const char *format, ...)
{
    AUTO_FREE char *path = FORMAT_ARGUMENTS(format);
    struct native_module *module = wanted->module;
    struct elf_image *file = wanted->file;
    struct stat status;
    AUTO_CLOSE const int fd = file_open_regular(path, &status);
    if (fd < 0) {
        if (errno == EINVAL || errno == EACCES)
            native_module_note(module, "%s is not a readable, regular file", path);
        return false;
    }
    file->path = arena_strdup(&module->native->arena, path);
    if (!elf_image_map(file, fd) || !matches(wanted))
        native_module_note(module, "%s is from another build, or damaged", path);
    else if (is_useful(wanted))
        return true;
    elf_image_unmap(file);
    return false;
}

static const char *folder_of(const struct wanted *wanted, const char *path)
{
    return arena_string(&wanted->module->native->arena, path, (size_t)(lbasename(path) - path));
}

static bool search_folder(const struct wanted *wanted, const char *root, const char *folder)
{
    AUTO_FREE char *by_id = wanted->build_id.size ? elf_debug_path(folder, wanted->build_id) : NULL;
    return (by_id && try_path(wanted, "%s%s", root, by_id)) ||
           try_path(wanted, "%s%s/%s", root, folder, wanted->name) ||
           try_path(wanted, "%s%s%s%s", root, folder,
                    folder_of(wanted, wanted->module->mapped->path), wanted->name);
}

static bool search_debug_folders(const struct wanted *wanted)
{
    static const char SYSTEM_FOLDER[] = "/usr/lib/debug";
    const struct native_options *options = &wanted->module->native->options;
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
    const struct native *native = wanted->module->native;
    VEC_EACH (mapped, &native->target->modules) {
        if (!mapped->is_executable)
            continue;
        const struct elf_image *file =
            native_module_image(native_module_at(native, mapped->start), IMAGE_FILE);
        return search_beside(wanted, "", file ? file->path : mapped->path);
    }
    return false;
}

static bool search_unstripped_copy(const struct wanted *wanted)
{
    const struct native_module *module = wanted->module;
    VEC_EACH (folder, &module->native->options.debug_dirs)
        if (wanted->build_id.size &&
            try_path(wanted, "%s/%s", *folder, lbasename(module->mapped->path)))
            return true;
    return false;
}

static void read_link(struct wanted *wanted)
{
    struct native_module *module = wanted->module;
    const struct elf_section *section =
        elf_image_section(native_module_best_image(module), ".gnu_debuglink");
    struct cursor link = cursor_at(section ? section->bytes : (struct span){0}, 0);
    const char *name = cursor_string(&link);
    link = cursor_at(link.span, align_up(link.position, 4));
    wanted->checksum = (uint32_t)cursor_uint(&link, 4);
    wanted->has_checksum = name && !link.failed;
    wanted->name = wanted->has_checksum ? lbasename(name)
                                        : arena_printf(&module->native->arena, "%s.debug",
                                                       lbasename(module->mapped->path));
}

static bool search_everywhere(struct wanted *wanted)
{
    struct native_module *module = wanted->module;
    const char *path = module->mapped->path;
    const struct elf_image *own = module->images[IMAGE_FILE];
    read_link(wanted);
    return (wanted->build_id.size || wanted->has_checksum) &&
           (search_debug_folders(wanted) || search_beside(wanted, "", own ? own->path : NULL) ||
            search_beside(wanted, module->native->options.sysroot, path) ||
            search_beside(wanted, "", path) || search_beside_executable(wanted) ||
            search_unstripped_copy(wanted) ||
            debuginfod_fetch(module, FETCH_DEBUG_FILE, wanted->build_id, wanted->file));
}

const struct elf_image *native_module_debug_file(struct native_module *module)
{
    struct elf_image *file = &module->debug_file;
    struct wanted wanted = {module, file, .build_id = module->mapped->build_id};
    if (!file->sought && search_everywhere(&wanted))
        module_set_debug_file(module->native->target, module->mapped, file->path);
    file->sought = true;
    return file->bytes.data ? file : NULL;
}

/* The link names the place where a package installs the file, which --debug-dir stands in for. */
static bool search_moved_link(const struct wanted *wanted, const char *path)
{
    static const char MARK[] = "/lib/debug/";
    const char *rest = strstr(path, MARK);
    VEC_EACH (folder, &wanted->module->native->options.debug_dirs)
        if (rest && try_path(wanted, "%s/%s", *folder, rest + strlen(MARK)))
            return true;
    return false;
}

const struct elf_image *native_module_dwz_file(struct native_module *module,
                                               const struct elf_image *user, struct span link_bytes)
{
    struct elf_image *file = &module->shared_debug_file;
    struct cursor link = cursor_at(link_bytes, 0);
    const char *path = cursor_string(&link);
    const struct span id = span_slice(link.span, link.position, cursor_remaining(&link));
    if (!path || !id.size || id.size > MAX_BUILD_ID)
        return NULL;
    if (file->bytes.data)
        return elf_image_has_build_id(file, id) ? file : NULL;
    const struct wanted wanted = {module, file, id, .name = lbasename(path)};
    const char *sysroot = module->native->options.sysroot;
    /* A relative link counts from the real file, and a build id's entry is often a symlink. */
    AUTO_FREE char *real = user->path ? realpath(user->path, NULL) : NULL;
    const char *folder =
        path[0] == '/' ? "" : folder_of(&wanted, real ? real : module->mapped->path);
    if (try_path(&wanted, "%s%s", folder, path) ||
        (sysroot && try_path(&wanted, "%s/%s", sysroot, path)) ||
        search_moved_link(&wanted, path) || search_debug_folders(&wanted) ||
        search_beside(&wanted, "", user->path) ||
        debuginfod_fetch(module, FETCH_DEBUG_FILE, id, file))
        return file;
    native_module_note(module, "no lines without the dwz file %s", path);
    return NULL;
}
