/* The search for a module's file on this machine. */
#include "target/module_state.h"

#include <errno.h>

enum { MAX_CANDIDATES = 9 };

struct search {
    const struct target *target;
    struct module *module;
    struct arena *arena;
    struct elf_image *out;
    struct stat own; /* Of the file at the module's own path; zeroed if there is none. */
    const char *tried[MAX_CANDIDATES];
    size_t tried_count;
    const char *refusal; /* Why the last candidate was refused; NULL if it does not exist. */
};

static bool map_module(int fd, struct elf_image *out)
{
    return elf_image_map(out, fd) && elf_file_is_module(&out->elf);
}

static void log_candidate(struct search *search, const char *path, const char *outcome)
{
    const char **log = &search->module->state->search_log;
    *log = arena_printf(search->arena, "%s%s%s: %s", *log ? *log : "", *log ? "; " : "", path,
                        outcome);
}

static const char *check_file(struct search *search, const char *path, bool named_by_user)
{
    struct stat status;
    AUTO_CLOSE const int fd = file_open_regular(path, &status);
    if (fd < 0)
        return errno == EINVAL ? "empty, or not a regular file" : strerror(errno);
    if (!map_module(fd, search->out))
        return "not an executable or a library";
    const struct candidate file = {fd, search->out, &status,
                                   !named_by_user && status.st_ino == search->own.st_ino &&
                                       status.st_dev == search->own.st_dev};
    const char *doubt = NULL;
    const char *mismatch = module_mismatch(search->target, search->module, &file, &doubt);
    if (mismatch || !doubt)
        return mismatch;
    if (search->module->state->images[IMAGE_SIDECAR].bytes.data && !named_by_user)
        return "not proven to match, so only the sidecar's copy is used";
    log_candidate(search, path, arena_printf(search->arena, "used, but %s", doubt));
    search->module->state->in_doubt = true;
    return NULL;
}

static bool try_file(struct search *search, const char *path, bool named_by_user)
{
    for (size_t i = 0; i < search->tried_count; i++)
        if (strcmp(search->tried[i], path) == 0)
            return false;
    search->tried[search->tried_count++] = path;
    search->refusal = check_file(search, path, named_by_user);
    if (search->refusal) {
        log_candidate(search, path, search->refusal);
        elf_image_unmap(search->out);
    } else {
        search->out->path = path;
    }
    return !search->refusal;
}

static bool try_in_folder(struct search *search, const char *folder, size_t length,
                          bool named_by_user)
{
    return try_file(search,
                    arena_printf(search->arena, "%.*s%s%s", (int)length, folder,
                                 length && folder[length - 1] != '/' ? "/" : "",
                                 lbasename(search->module->path)),
                    named_by_user);
}

static bool try_under(struct search *search, const char *root, bool named_by_user)
{
    const char *path = search->module->path;
    return try_file(search,
                    arena_printf(search->arena, "%s%s%s", root, path[0] == '/' ? "" : "/", path),
                    named_by_user);
}

static bool try_beside(struct search *search, const char *file)
{
    return file && try_in_folder(search, file, (size_t)(lbasename(file) - file), false);
}

static const char *executable_path(const struct target *target)
{
    VEC_EACH (module, &target->modules)
        if (module->is_executable)
            return module->path;
    return NULL;
}

/* If the executable moved with its tree, as a JDK's bin/java does, so did the libraries. */
static bool try_moved_tree(struct search *search, const char *from, const char *to)
{
    if (!from || !to)
        return false;
    const char *path = search->module->path;
    size_t shared = 0;
    for (size_t i = 0; from[i] && from[i] == path[i]; i++)
        shared = from[i] == '/' ? i + 1 : shared;
    const size_t rest = strlen(from + shared), length = strlen(to);
    const bool in_one_tree = shared > 1 || (from[0] != '/' && path[0] != '/');
    return in_one_tree && length >= rest && strcmp(to + length - rest, from + shared) == 0 &&
           try_file(search,
                    arena_printf(search->arena, "%.*s%s", (int)(length - rest), to, path + shared),
                    true);
}

static bool try_options(struct search *search, const struct target_options *options)
{
    const struct module *module = search->module;
    if (options->executable && module->is_executable) {
        if (try_file(search, options->executable, true))
            return true;
        module->state->warning = arena_printf(search->arena, "--exe %s was not used: %s",
                                              options->executable, search->refusal);
    }
    const char *root = options->sysroot;
    return (root &&
            (try_under(search, root, true) || try_in_folder(search, root, strlen(root), true))) ||
           try_moved_tree(search, executable_path(search->target), options->executable);
}

static void open_mapped_file(struct search *search, const struct module_sources *sources)
{
    const struct module *module = search->module;
    AUTO_CLOSE const int fd = sources->open_mapped(sources->context, &module->state->mapping);
    if (fd >= 0 && map_module(fd, search->out)) {
        search->out->path = module->path;
    } else {
        elf_image_unmap(search->out);
        log_candidate(search, module->path, "the mapped file cannot be read");
    }
}

void module_find_file(const struct target *target, struct module *module, struct elf_image *out)
{
    const struct module_sources *sources = &target->module_store->sources;
    struct search search = {
        .target = target, .module = module, .arena = &target->module_store->arena, .out = out};
    if (!names_file(module->path))
        return;
    if (sources->open_mapped) {
        open_mapped_file(&search, sources);
        return;
    }
    if (stat(module->path, &search.own) != 0)
        search.own = (struct stat){0};
    const char *folder = sources->core_folder;
    if (!try_options(&search, &sources->options) && !try_file(&search, module->path, false) &&
        /* A relative path starts at the process's working folder, where cores are written. */
        !(folder && module->path[0] != '/' && try_under(&search, folder, false)) &&
        !(folder && try_in_folder(&search, folder, strlen(folder), false)) &&
        !try_beside(&search, sources->options.executable))
        try_beside(&search, executable_path(target));
}
