#include "capture/capture.h"

#include "base/workers.h"
#include "capture/full/copier.h"
#include "capture/full/full_core.h"
#include "capture/small/snapshot.h"
#include "capture/write/make_sidecar.h"
#include "format/sidecar.h"
#include "io/file.h"
#include "io/output_file.h"
#include "io/tar.h"
#include "live/live_process.h"
#include "proc/quota.h"

#include <elf.h>
#include <zstd.h>

#define STDOUT_LABEL "standard output"

/* Where a core and its sidecar go: two files, or one archive on standard output. */
struct delivery {
    int32_t pid;
    const struct capture_options *options;
    char *core_name, *sidecar_name;
    struct output_file core, sidecar;
    struct output_file spool; /* A core that is being compressed, or a full one yet to be sent. */
    struct output_file log;   /* See `struct store`. */
    struct sink sink, log_sink;
    struct store store;
};

/* A container may have only one folder that works. A folder that the user chose is the only one
 * tried. */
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

static bool create_scratch(const struct delivery *delivery, struct output_file *file,
                           struct error *error)
{
    AUTO_FREE char *folder = output_folder_of(delivery->core_name);
    return delivery->options->to_stdout ? create_temporary(file, error)
                                        : output_create_scratch(file, folder, error);
}

static bool create_files(struct delivery *delivery, int32_t pid,
                         const struct capture_options *options, struct error *error)
{
    AUTO_FREE char *stem = options->number
                               ? xasprintf("%s.%d.%" PRIu32, options->prefix, pid, options->number)
                               : xasprintf("%s.%d", options->prefix, pid);
    *delivery = (struct delivery){
        .pid = pid,
        .options = options,
        .core_name = xasprintf("%s%s", stem, options->compress ? ".zst" : ""),
        .sidecar_name = xasprintf("%s" SIDECAR_SUFFIX, stem),
    };
    if (!options->to_stdout && (!output_create(&delivery->core, delivery->core_name, error) ||
                                !output_create(&delivery->sidecar, delivery->sidecar_name, error)))
        return false;
    const bool is_full = !options->stacks_only;
    return (!(options->compress || (is_full && options->to_stdout)) ||
            create_scratch(delivery, &delivery->spool, error)) &&
           (!(options->compress && is_full) || create_scratch(delivery, &delivery->log, error));
}

static void open_store(struct delivery *delivery)
{
    const struct own_limits limits = proc_own_limits();
    const struct output_file *file = delivery->spool.path ? &delivery->spool : &delivery->core;
    sink_init(&delivery->sink, file->fd, file->path, limits.memory);
    sink_init(&delivery->log_sink, delivery->log.fd, file->path, limits.memory);
    const uint64_t worker_memory =
        COPIER_WORKER_MEMORY + (delivery->options->compress ? PACKED_WRITER_MEMORY : 0);
    const uint64_t affordable = MAX(1, limits.memory / 4 / worker_memory);
    delivery->store =
        (struct store){.sink = &delivery->sink,
                       .log = &delivery->log_sink,
                       .workers = (unsigned)MIN(MIN(limits.cpus, MAX_WORKERS), affordable),
                       .lock = PTHREAD_MUTEX_INITIALIZER};
    if (delivery->options->compress)
        delivery->store.packed = packed_open(&delivery->sink);
}

enum { PIECE_SIZE = 1024 * 1024 };

static bool write_content(const struct delivery *delivery, const struct output_file *file,
                          const struct content *content, struct error *error)
{
    struct sink sink;
    sink_init(&sink, file->fd, file->path, proc_own_limits().memory);
    const uint64_t size = content_size(content);
    const bool frees_space = content->stream.read && !content->stream.from_memory;
    if (!sink_has_room(&sink, size, frees_space ? 0 : size, error))
        return false;
    AUTO_FREE uint8_t *buffer = xmalloc(PIECE_SIZE);
    for (uint64_t at = 0; at < size && !sink.failure; at += PIECE_SIZE) {
        const size_t piece = MIN(size - at, PIECE_SIZE);
        const uint8_t *bytes = content_read(content, at, piece, buffer);
        if (bytes)
            sink_append(&sink, (struct span){bytes, piece});
        else
            sink_fail(&sink);
        progress_show(delivery->options->progress, "writing", at, size);
    }
    return sink_check(&sink, error);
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
    return output_tar(&sink, members, ARRAY_SIZE(members), delivery->options->more_follow,
                      delivery->options->progress, error);
}

static bool write_files(const struct delivery *delivery, struct content core, struct span sidecar,
                        struct error *error)
{
    return (core.in_file || write_content(delivery, &delivery->core, &core, error)) &&
           write_content(delivery, &delivery->sidecar, &(struct content){.bytes = sidecar}, error);
}

/* Sends or writes both files, and sets the result's sizes. A compressed core is in the store. */
static bool delivery_finish(struct delivery *delivery, struct content core, struct span sidecar,
                            struct capture_result *result, struct error *error)
{
    const struct capture_options *options = delivery->options;
    if (options->compress)
        core = packed_finish(delivery->store.packed);
    if (!sink_check(&delivery->sink, error))
        return false;
    AUTO_VEC range_set extents = {0};
    content_extents(&core, &extents);
    result->length = content_size(&core);
    result->data_size = ranges_total(&extents);
    return options->to_stdout ? send_archive(delivery, core, sidecar, error)
                              : write_files(delivery, core, sidecar, error);
}

uint64_t delivery_space_taken(const struct delivery *delivery)
{
    struct stat core = {0}, sidecar = {0};
    fstat(delivery->core.fd, &core);
    fstat(delivery->sidecar.fd, &sidecar);
    return (uint64_t)(core.st_blocks + sidecar.st_blocks) * S_BLKSIZE;
}

bool delivery_commit(struct delivery *delivery, struct capture_result *result, struct error *error)
{
    struct output_file *const files[] = {&delivery->sidecar, &delivery->core};
    result->name = xstrdup(delivery->core_name);
    return delivery->options->to_stdout || output_commit_all(files, ARRAY_SIZE(files), error);
}

void delivery_close(struct delivery *delivery)
{
    if (!delivery)
        return;
    output_close(&delivery->core);
    output_close(&delivery->sidecar);
    output_close(&delivery->spool);
    output_close(&delivery->log);
    packed_close(delivery->store.packed);
    free(delivery->core_name);
    free(delivery->sidecar_name);
    free(delivery);
}

/* What it takes to learn how much the capture itself needs. */
#define MEMORY_TO_OPEN (4 * MIB)

static bool capture_full(struct delivery *delivery, struct target *dying,
                         struct capture_result *result, struct error *error)
{
    struct target *target = dying ?: target_open_process(delivery->pid, error);
    if (!target)
        return false;
    target->process.child_count = proc_count_children(target->process.host_pid, NULL);
    struct vm_tables *tables = vm_tables_load(target);
    AUTO_VEC byte_buffer sidecar = {0};
    open_store(delivery);
    bool ok =
        capture_full_core(target, tables, delivery->options, &delivery->store, &sidecar, error);
    if (ok) {
        result->pause_ns = target->capture.pause_ns;
        process_warn_of_gaps(target, false);
        diagnostics_merge(&result->diagnostics, &target->diagnostics);
    }
    vm_tables_free(tables);
    target_close(target);
    ok = ok && delivery_finish(delivery, (struct content){.in_file = true, .fd = delivery->sink.fd},
                               (struct span){sidecar.items, sidecar.count}, result, error);
    return ok;
}

static void store_content(struct store *store, const struct content *content)
{
    const uint64_t size = content_size(content);
    AUTO_FREE uint8_t *buffer = xmalloc(PIECE_SIZE);
    store_extend(store, size);
    for (uint64_t at = 0; at < size && !store->sink->failure; at += PIECE_SIZE) {
        const size_t piece = MIN(size - at, PIECE_SIZE);
        const uint8_t *bytes = content_read(content, at, piece, buffer);
        if (bytes)
            store_write(store, 0, (struct span){bytes, piece}, at);
        else
            sink_fail(store->sink);
    }
    store_flush(store, 0);
}

static bool capture_stacks(struct delivery *delivery, struct target *dying,
                           struct capture_result *result, struct error *error)
{
    const struct snapshot_options options = {.max_pause_ms = delivery->options->max_pause_ms,
                                             .max_wait_ms = delivery->options->max_wait_ms,
                                             .watch_ms = delivery->options->watch_ms,
                                             .dying = dying,
                                             .ignore_dontdump = delivery->options->everything};
    struct snapshot snapshot;
    if (!snapshot_take(delivery->pid, &options, &snapshot, error))
        return false;
    result->pause_ns = snapshot.pause_ns;
    diagnostics_merge(&result->diagnostics, &snapshot.target->diagnostics);
    const struct content core = snapshot_core(&snapshot, delivery->options->everything);
    AUTO_VEC byte_buffer sidecar = {0};
    snapshot_sidecar(&snapshot, &sidecar);
    open_store(delivery);
    if (delivery->options->compress)
        store_content(&delivery->store, &core);
    const bool ok =
        delivery_finish(delivery, core, (struct span){sidecar.items, sidecar.count}, result, error);
    snapshot_free(&snapshot);
    return ok;
}

enum { START_SIZE = 512 };

static bool starts_core(struct span start)
{
    return start.size >= SELFMAG && memcmp(start.data, ELFMAG, SELFMAG) == 0 &&
           span_uint(start, offsetof(Elf64_Ehdr, e_type), sizeof(Elf64_Half)) == ET_CORE;
}

static bool starts_compressed_core(struct span start)
{
    uint8_t bytes[START_SIZE];
    ZSTD_outBuffer unpacked = {bytes, sizeof bytes, 0};
    ZSTD_DCtx *context = ZSTD_createDCtx();
    if (context)
        ZSTD_decompressStream(context, &unpacked, &(ZSTD_inBuffer){start.data, start.size, 0});
    ZSTD_freeDCtx(context);
    return starts_core((struct span){bytes, unpacked.pos});
}

/* In a container the pid is 1, and `-o app.log` then names a rotated log. */
static bool check_replaceable(const char *path, bool (*is_earlier)(struct span), const char *kind,
                              struct error *error)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size)
        return true;
    AUTO_CLOSE const int fd = file_open_regular(path, &status);
    const size_t size = ZSTD_DStreamInSize() + START_SIZE; /* Holds a first block. */
    AUTO_FREE uint8_t *start = xmalloc(size);
    return (fd >= 0 && is_earlier((struct span){start, file_read_at(fd, 0, start, size)})) ||
           error_set(error,
                     "%s %s an earlier %s, and would be lost; move it, or choose another "
                     "name with -o",
                     path, fd < 0 ? "cannot be read to see if it is" : "is not", kind);
}

static bool check_names(const struct delivery *delivery, struct error *error)
{
    const struct capture_options *options = delivery->options;
    return options->to_stdout ||
           (check_replaceable(delivery->core_name,
                              options->compress ? starts_compressed_core : starts_core, "core",
                              error) &&
            check_replaceable(delivery->sidecar_name, sidecar_recognize, "sidecar", error));
}

struct delivery *delivery_open(int32_t pid, const struct capture_options *options,
                               struct error *error)
{
    struct delivery *delivery = xmalloc(sizeof *delivery);
    if (create_files(delivery, pid, options, error) && check_names(delivery, error))
        return delivery;
    delivery_close(delivery);
    return NULL;
}

bool delivery_fill(struct delivery *delivery, struct target *dying, struct capture_result *result,
                   struct error *error)
{
    return (delivery->options->stacks_only ? capture_stacks : capture_full)(delivery, dying, result,
                                                                            error);
}

bool capture_process(int32_t pid, const struct capture_options *options,
                     struct capture_result *result, struct error *error)
{
    *result = (struct capture_result){0};
    if (!proc_memory_suffices(proc_own_limits().memory, MEMORY_TO_OPEN, error))
        return false;
    struct delivery *delivery = delivery_open(pid, options, error);
    const bool ok = delivery && delivery_fill(delivery, NULL, result, error) &&
                    delivery_commit(delivery, result, error);
    delivery_close(delivery);
    return ok;
}

void capture_result_free(struct capture_result *result)
{
    diagnostics_free(&result->diagnostics);
    free(result->name);
}
