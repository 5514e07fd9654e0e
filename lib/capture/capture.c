#include "capture/capture.h"

#include "capture/delivery.h"
#include "capture/full/full.h"
#include "capture/small/snapshot.h"
#include "capture/write/describe.h"
#include "format/sidecar.h"
#include "io/file.h"
#include "live/live_process.h"
#include "proc/quota.h"

#include <elf.h>
#include <zstd.h>

/* What it takes to learn how much the capture itself needs. */
#define MEMORY_TO_OPEN (4 * MIB)

static void take_warnings(const struct target *target, struct capture_result *result)
{
    VEC_EACH (warning, &target->diagnostics.warnings)
        VEC_PUSH(&result->warnings, arena_strdup(&result->arena, *warning));
}

static bool capture_full(int32_t pid, struct delivery *delivery, struct capture_result *result,
                         struct error *error)
{
    struct target *target = target_open_process(pid, error);
    if (!target)
        return false;
    target->process.child_count = proc_count_children(target->process.host_pid, NULL);
    struct vm_tables *tables = vm_tables_load(target);
    const struct output_file *file = delivery_workplace(delivery);
    struct sink sink;
    sink_init(&sink, file->fd, file->path, proc_own_limits().memory);
    byte_buffer sidecar = {0};
    bool ok = capture_full_core(target, tables, delivery->options, &sink, error);
    if (ok) {
        result->pause_ns = target->capture.pause_ns;
        process_warn_of_gaps(target, false);
        take_warnings(target, result);
        process_discover_modules(target);
        sidecar_of_target(target, tables, target->capture.id, NULL, &sidecar);
    }
    vm_tables_free(tables);
    target_close(target);
    ok = ok && delivery_finish(delivery, (struct content){.in_file = true, .fd = file->fd},
                               (struct span){sidecar.items, sidecar.count}, result, error);
    VEC_FREE(&sidecar);
    return ok;
}

static bool capture_stacks(int32_t pid, struct delivery *delivery, struct capture_result *result,
                           struct error *error)
{
    const struct snapshot_options options = {.max_pause_ms = delivery->options->max_pause_ms,
                                             .ignore_dontdump = delivery->options->everything};
    struct snapshot snapshot;
    if (!snapshot_take(pid, &options, &snapshot, error))
        return false;
    result->pause_ns = snapshot.pause_ns;
    take_warnings(snapshot.target, result);
    byte_buffer core = {0}, sidecar = {0};
    snapshot_core(&snapshot, delivery->options->everything, &core);
    snapshot_sidecar(&snapshot, &sidecar);
    snapshot_free(&snapshot);
    const bool ok = delivery_finish(delivery, (struct content){.bytes = {core.items, core.count}},
                                    (struct span){sidecar.items, sidecar.count}, result, error);
    VEC_FREE(&core);
    VEC_FREE(&sidecar);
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

bool capture_process(int32_t pid, const struct capture_options *options,
                     struct capture_result *result, struct error *error)
{
    *result = (struct capture_result){0};
    if (!proc_memory_suffices(proc_own_limits().memory, MEMORY_TO_OPEN, error))
        return false;
    struct delivery delivery;
    const bool ok =
        delivery_open(&delivery, pid, options, error) && check_names(&delivery, error) &&
        (options->stacks_only ? capture_stacks : capture_full)(pid, &delivery, result, error);
    delivery_close(&delivery);
    return ok;
}

void capture_result_free(struct capture_result *result)
{
    VEC_FREE(&result->warnings);
    arena_free(&result->arena);
}
