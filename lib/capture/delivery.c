#include "capture/delivery.h"

#include "format/sidecar.h"
#include "io/compress.h"
#include "io/file.h"
#include "io/tar.h"
#include "proc/quota.h"

#define STDOUT_LABEL "standard output"

/* A container may have only one folder that works. But one that the user chose is the only choice.
 */
static bool create_temporary(struct output_file *file, struct error *error)
{
    const char *folder;
    for (size_t i = 0; (folder = file_temporary_folder(i)); i++) {
        const bool created = output_create_scratch(file, folder, error);
        if (created || folder == getenv("TMPDIR"))
            return created;
        output_close(file);
    }
    return error_set(error, "this capture needs a temporary file, and /var/tmp, /tmp and the "
                            "current folder take none; set TMPDIR, or use --stacks without -z");
}

bool delivery_open(struct delivery *delivery, int32_t pid, const struct capture_options *options,
                   struct error *error)
{
    *delivery = (struct delivery){
        .options = options,
        .core_name = xasprintf("%s.%d%s", options->prefix, pid, options->compress ? ".zst" : ""),
        .sidecar_name = xasprintf("%s.%d" SIDECAR_SUFFIX, options->prefix, pid),
    };
    if (options->to_stdout)
        return (options->stacks_only || create_temporary(&delivery->spool, error)) &&
               (!options->compress || create_temporary(&delivery->core, error));
    if (!output_create(&delivery->core, delivery->core_name, error) ||
        !output_create(&delivery->sidecar, delivery->sidecar_name, error))
        return false;
    if (options->stacks_only || !options->compress)
        return true;
    AUTO_FREE char *folder = output_folder_of(delivery->core_name);
    return output_create_scratch(&delivery->spool, folder, error);
}

const struct output_file *delivery_workplace(const struct delivery *delivery)
{
    return delivery->spool.path ? &delivery->spool : &delivery->core;
}

static bool write_bytes(const struct output_file *file, struct span bytes, struct error *error)
{
    struct sink sink;
    sink_init(&sink, file->fd, file->path, proc_own_limits().memory);
    if (!sink_has_room(&sink, bytes.size, bytes.size, error))
        return false;
    sink_append(&sink, bytes);
    return sink_check(&sink, error);
}

static bool compress(const struct delivery *delivery, struct content *core, struct error *error)
{
    const struct own_limits limits = proc_own_limits();
    const unsigned workers = (unsigned)MIN(limits.cpus, limits.memory / (16 * MIB));
    struct sink sink;
    sink_init(&sink, delivery->core.fd, delivery->core.path, limits.memory);
    const bool ok = output_zstd(&sink, core, workers, delivery->options->progress, error);
    *core = (struct content){.in_file = true, .fd = delivery->core.fd};
    return ok;
}

static bool send_archive(const struct delivery *delivery, struct content core, struct span sidecar,
                         struct error *error)
{
    core.name = lbasename(delivery->core_name);
    /* The sidecar is first, so that an archive that is cut short loses only the heap. */
    const struct content members[] = {{.name = lbasename(delivery->sidecar_name), .bytes = sidecar},
                                      core};
    struct sink sink;
    sink_init(&sink, STDOUT_FILENO, STDOUT_LABEL, proc_own_limits().memory);
    return output_tar(&sink, members, ARRAY_SIZE(members), delivery->options->progress, error);
}

static bool save_files(struct delivery *delivery, struct content core, struct span sidecar,
                       struct error *error)
{
    if ((!core.in_file && !write_bytes(&delivery->core, core.bytes, error)) ||
        !write_bytes(&delivery->sidecar, sidecar, error))
        return false;
    struct output_file *const files[] = {&delivery->sidecar, &delivery->core};
    return output_commit_all(files, ARRAY_SIZE(files), error);
}

bool delivery_finish(struct delivery *delivery, struct content core, struct span sidecar,
                     struct capture_result *result, struct error *error)
{
    const struct capture_options *options = delivery->options;
    if (options->compress && !compress(delivery, &core, error))
        return false;
    range_set extents = {0};
    content_extents(&core, &extents);
    result->name = arena_strdup(&result->arena, delivery->core_name);
    result->length = content_size(&core);
    result->data_size = ranges_total(&extents);
    VEC_FREE(&extents);
    return options->to_stdout ? send_archive(delivery, core, sidecar, error)
                              : save_files(delivery, core, sidecar, error);
}

void delivery_close(struct delivery *delivery)
{
    output_close(&delivery->core);
    output_close(&delivery->sidecar);
    output_close(&delivery->spool);
    free(delivery->core_name);
    free(delivery->sidecar_name);
}
