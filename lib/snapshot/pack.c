#include "snapshot/pack.h"

#include "base/text.h"
#include "output/file.h"
#include "output/tar.h"
#include "sidecar/sidecar.h"
#include "snapshot/describe.h"
#include "snapshot/recorder.h"
#include "snapshot/small_core.h"
#include "walk/walk.h"

#include <fnmatch.h>

/* Flags, selectors, error codes and system call numbers are all below this in magnitude. */
#define SMALL_NUMBER (INT64_C(1) << 22)

enum { MEMBER_REPORT, MEMBER_CORE, MEMBER_SIDECAR, MEMBER_COUNT };

/* Unwinding needs addresses and small numbers. Anything else may be a piece of the user's data. */
static bool is_structural(const struct target *target, const struct thread *thread, uint64_t value)
{
    const int64_t number = sign_extend(value, target->arch->word_size);
    return (number > -SMALL_NUMBER && number < SMALL_NUMBER) || value == thread->registers.pc ||
           value == thread->registers.values[target->arch->sp] ||
           mappings_find(&target->mappings, value & ~thread->signature_mask);
}

static struct thread without_data(const struct target *target, struct thread thread,
                                  struct arena *arena)
{
    if (thread.no_registers)
        return thread;
    const uint8_t word = target->arch->word_size;
    uint8_t *general = arena_copy(arena, thread.general.data, thread.general.size);
    for (size_t at = 0; at + word <= thread.general.size; at += word)
        if (!is_structural(target, &thread, span_uint(thread.general, at, word)))
            memset(general + at, 0, word);
    thread.general.data = general;
    arch_decode_thread(target->arch, &thread);
    return thread;
}

/* Walks again, with nothing cached but the modules' files. */
static range_set bytes_analysed(const struct pack_input *input, struct target view)
{
    struct recorder recorder = {.source = view.memory};
    view.memory = recorder_memory(&recorder);
    struct unwinder *unwinder = native_open(&view, input->native);
    struct report report = {0};
    walk_target(&view, input->tables, unwinder, &report);
    report_free(&report);
    native_close(unwinder);
    return recorder_finish(&recorder);
}

/* `corestack --pack core.*` must not cost the user the core. */
static bool may_replace(const char *path, struct error *error)
{
    return access(path, F_OK) != 0 || fnmatch("*.tar.gz", path, 0) == 0 ||
           fnmatch("*.tgz", path, 0) == 0 ||
           error_set(error, "%s exists, and would be lost; name the pack, as in --pack bug.tar.gz",
                     path);
}

static bool write_archive(const char *path, const struct content *members, struct error *error)
{
    struct output_file file;
    const bool written = output_create(&file, path, error) &&
                         output_tar_gzip(file.fd, path, members, MEMBER_COUNT, error) &&
                         output_commit(&file, error);
    output_close(&file);
    return written;
}

static char *list_contents(const char *path, const struct target *target,
                           const struct content *members, const range_set *kept)
{
    AUTO_FREE char *label = text_escape(path);
    return xasprintf(
        "%s holds:\n"
        "  %-18s the text report\n"
        "  %-18s the registers of %zu threads, and the %" PRIu64 " bytes that the analysis read\n"
        "  %-18s library paths, symbols and unwind data, kernel stacks, the JVM's type tables\n"
        "It names threads, classes, methods and locks. It has no other Java heap contents, no\n"
        "environment and no command line.\n",
        label, members[MEMBER_REPORT].name, members[MEMBER_CORE].name, target->threads.count,
        ranges_total(kept), members[MEMBER_SIDECAR].name);
}

bool pack_write(const char *path, const struct pack_input *input, char **contents,
                struct error *error)
{
    if (!may_replace(path, error))
        return false;
    struct arena arena = {0};
    struct target view = *input->target;
    view.capture.id = capture_id_new();
    view.capture.kind = CAPTURE_PACK;
    view.capture.captured_at = view.process.captured_at;
    view.threads = (thread_list){0};
    VEC_EACH (thread, &input->target->threads)
        VEC_PUSH(&view.threads, without_data(input->target, *thread, &arena));

    range_set kept = bytes_analysed(input, view);
    byte_buffer core = {0}, sidecar = {0};
    small_core_build(&view, &(struct small_core){.kept = &kept}, &core);
    sidecar_of_target(&view, input->tables, view.capture.id, &kept, &sidecar);

    const char *core_name = arena_printf(&arena, "core.%" PRId32, view.process.pid);
    const struct content members[MEMBER_COUNT] = {
        [MEMBER_REPORT] = {.name = "report.txt", .bytes = input->report_text},
        [MEMBER_CORE] = {.name = core_name, .bytes = {core.items, core.count}},
        [MEMBER_SIDECAR] = {.name = arena_printf(&arena, "%s" SIDECAR_SUFFIX, core_name),
                            .bytes = {sidecar.items, sidecar.count}},
    };
    const bool written = write_archive(path, members, error);
    if (written)
        *contents = list_contents(path, &view, members, &kept);
    VEC_FREE(&sidecar);
    VEC_FREE(&core);
    VEC_FREE(&kept);
    VEC_FREE(&view.threads);
    arena_free(&arena);
    return written;
}
