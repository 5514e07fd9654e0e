/* Opens a core as a target, and says what the core lacks. */
#include "core/core_state.h"

#include "base/text.h"
#include "process/module_state.h"

static void forget_headers(struct core *core)
{
    VEC_FREE(&core->note_segments);
    VEC_FREE(&core->loads);
    VEC_FREE(&core->recorded);
    VEC_FREE(&core->files);
}

static void close_core(void *source)
{
    struct core *core = source;
    forget_headers(core);
    VEC_FREE(&core->segments);
    scraps_free(core->scraps);
    VEC_EACH (sidecar, &core->sidecars)
        file_unmap(sidecar->bytes);
    VEC_FREE(&core->sidecars);
    input_close(core->input);
    free(core);
}

/* What was dumped, and between those parts what the modules' images have. */
static size_t read_memory(void *source, uint64_t address, void *out, size_t size)
{
    const struct core *core = source;
    size_t done = core_read_dumped(source, address, out, size);
    for (size_t got = 1; done < size && got; done += got) {
        uint8_t *rest = (uint8_t *)out + done;
        got = modules_read_constant(core->target, address + done, rest, size - done);
        got += core_read_dumped(source, address + done + got, rest + got, size - done - got);
    }
    return done;
}

const struct core *core_of(const struct target *target)
{
    return target->memory.read == read_memory ? target->memory.source : NULL;
}

static uint64_t page_size_of(const struct target *target)
{
    const uint64_t size = target_auxv(target, AT_PAGESZ);
    return size >= MIN_PAGE_SIZE && size <= MAX_PAGE_SIZE && powerof2(size) ? size : MIN_PAGE_SIZE;
}

/* "cut short: ...", or NULL if the file is whole. */
static const char *core_shortfall(struct core *core)
{
    const uint64_t size = input_size(core->input);
    if (size >= core->expected_size)
        return NULL;
    return arena_printf(&core->target->arena, "cut short: %s of %s (%.0f%%) are missing",
                        size_text(core->expected_size - size).text,
                        size_text(core->expected_size).text,
                        100 * (double)(core->expected_size - size) / (double)core->expected_size);
}

static PRINTF_LIKE(3) void warn(struct core *core, const char *remedy, const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    struct diagnostics *diagnostics = &core->target->diagnostics;
    diagnostics->incomplete = true;
    diagnostics_warn(diagnostics, "%s", text);
    diagnostics_note(diagnostics, "core", text, remedy);
}

static const char *writer(const struct core *core)
{
    static const char *const ours[] = {[CAPTURE_FULL] = "snapcore",
                                       [CAPTURE_STACKS] = "snapcore --stacks",
                                       [CAPTURE_PACK] = "corestack --pack"};
    return ours[core->target->capture.kind]
               ?: core->written_by_gdb ? "gdb"
                                       : "the kernel or another tool";
}

/* What a reader must know about the core itself: who wrote it, and what it lacks. */
static void describe_core(struct core *core)
{
    struct target *target = core->target;
    struct arena *arena = &target->arena;
    const struct capture_note *capture = &target->capture;
    diagnostics_note(
        &target->diagnostics, "core",
        arena_printf(arena, "written by %s%s; %zu threads; modules found through %s", writer(core),
                     core->wrapping, target->threads.count,
                     core->files.count ? "its list of files" : "the dynamic linker's list"),
        NULL);
    const char *shortfall = core_shortfall(core);
    if (shortfall)
        warn(core,
             "get a whole copy; if it was written like this, raise `ulimit -c` or "
             "systemd-coredump's limits, or free disk space",
             "the core is %s", shortfall);
    if (core->notes_damaged && !shortfall)
        warn(core, "get another copy",
             "the core's notes are damaged, so threads or modules may be missing");
    if (capture->stale_bytes)
        warn(core, "capture with a longer --max-pause",
             "%s of the core were copied before the pause and may be out of date",
             size_text(capture->stale_bytes).text);
    if (capture->missing_bytes)
        warn(core, "capture as root, from outside the process's cgroup, with a longer --max-pause",
             "%s of the process's memory could not be captured",
             size_text(capture->missing_bytes).text);
    if (capture->ran_in_pause.count)
        warn(core, "capture from where perf_event_open is allowed, such as the host",
             "%zu of the threads, such as %d, may have run during the capture, since "
             "a stop would have cut a write or a receive short; their stacks, and "
             "what they changed, may be from another moment",
             capture->ran_in_pause.count, capture->ran_in_pause.items[0]);
    if (capture->unstopped.count)
        warn(core, NULL, "%zu of the threads did not stop for the capture",
             capture->unstopped.count);
}

static bool refuse_threadless(struct core *core, struct error *error)
{
    const char *shortfall = core_shortfall(core);
    if (shortfall)
        return error_set(error,
                         "is %s, and the threads' registers with them (gcore writes those last); "
                         "get a whole copy",
                         shortfall);
    return error_set(error, "has no threads: it is damaged, or not the core of a Linux process");
}

static bool read_core(struct core *core, struct error *error)
{
    struct target *target = core->target;
    uint8_t bytes[sizeof(Elf64_Ehdr)];
    const struct span start = {bytes, input_read(core->input, 0, bytes, sizeof bytes)};
    struct elf_header header;
    if (!elf_parse_header(start, &header) ||
        !(target->arch = arch_find(header.machine, header.wide ? ELFCLASS64 : ELFCLASS32)))
        return error_set(error, "changed while it was read; wait until it is written");
    input_set_sequential(core->input, true);
    if (!core_read_segments(core, &header, error) || !core_read_notes(core, error))
        return false;
    input_set_sequential(core->input, false);
    target->memory = (struct memory){read_memory, core, target->arch->word_size};
    target->page_size = page_size_of(target);
    target->process.arch = target->arch->name;
    target->process.child_count = -1;
    target->process.captured_at = target->capture.captured_at;
    target->process.captured_ms = target->capture.captured_ms;
    core_settle_memory(core);
    return true;
}

static void find_modules(struct core *core, const char *path, const struct target_options *options)
{
    struct target *target = core->target;
    const size_t folder_length = (size_t)(lbasename(path) - path);
    if (strcmp(path, "-") != 0)
        core->folder =
            folder_length ? arena_string(&target->arena, path, MAX(folder_length - 1, 1)) : ".";
    struct module_sources sources = {.memory = {core_read_dumped, core, target->arch->word_size},
                                     .core_folder = core->folder,
                                     .taken_at = core->modified};
    if (options)
        sources.options = *options;
    module_store_open(target, &sources);
    core_use_sidecar(core, path);
    modules_discover(target, &sources);
    core_infer_permissions(core);
}

static bool check_option(const char *option, const char *path, mode_t type, struct error *error)
{
    struct stat status;
    if (path && stat(path, &status) != 0)
        return error_set(error, "%s %s: %m; check the path", option, path);
    return !path || (status.st_mode & S_IFMT) == type ||
           error_set(error, "%s %s: it must be a %s", option, path,
                     type == S_IFDIR ? "directory" : "regular file");
}

/* A JVM keeps its own record of where each thread left Java code, so it needs no registers. */
static bool has_jvm(const struct target *target)
{
    VEC_EACH (module, &target->modules)
        if (is_libjvm(module->path))
            return true;
    return false;
}

static bool open_file(struct core *core, const char *path, const struct target_options *options,
                      struct error *error)
{
    if (!core_open_input(core, path, error) || !read_core(core, error))
        return false;
    describe_core(core);
    find_modules(core, path, options);
    forget_headers(core);
    if (core->target->threads.count)
        return true;
    if (!has_jvm(core->target))
        return refuse_threadless(core, error);
    warn(core, "get a whole copy",
         "the core has no registers (gcore writes those last), so the innermost native frames, "
         "native threads "
         "and the stacks of running Java threads are missing");
    return true;
}

struct target *target_open_core(const char *path, const struct target_options *options,
                                struct error *error)
{
    return target_open_next_core(path, options, NULL, error);
}

struct target *target_open_next_core(const char *path, const struct target_options *options,
                                     struct core_archive *archive, struct error *error)
{
    if (options && (!check_option("--exe", options->executable, S_IFREG, error) ||
                    !check_option("--sysroot", options->sysroot, S_IFDIR, error)))
        return NULL;
    struct target *target = xcalloc(1, sizeof *target);
    struct core *core = xcalloc(1, sizeof *core);
    core->target = target;
    core->archive = archive;
    target->source = core;
    target->close_source = close_core;
    path = core_in_folder(path, &target->arena, error);
    if (path && open_file(core, path, options, error))
        return target;
    if (path)
        error_set(error, "%s %s", strcmp(path, "-") == 0 ? "standard input" : path, error->text);
    target_close(target);
    return NULL;
}
