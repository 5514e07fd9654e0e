/* What a reader must know about the core itself: who wrote it, and what it lacks. */
#include "base/size.h"
#include "target/core.h"

static const char *amount(struct core *core, uint64_t bytes)
{
    return arena_strdup(&core->target->arena, size_text(bytes).text);
}

const char *core_shortfall(struct core *core)
{
    const uint64_t size = input_size(core->input);
    if (size >= core->expected_size)
        return NULL;
    return arena_printf(&core->target->arena, "cut short: %s of %s (%.0f%%) are missing",
                        amount(core, core->expected_size - size), amount(core, core->expected_size),
                        100 * (double)(core->expected_size - size) / (double)core->expected_size);
}

static void warn(struct core *core, const char *text, const char *remedy)
{
    struct report *findings = &core->target->findings;
    findings->incomplete = true;
    report_warn(findings, "%s", text);
    report_explain(findings, "core", text, remedy);
}

static const char *writer(const struct core *core)
{
    switch (core->target->capture.kind) {
    case CAPTURE_FULL:
        return "snapcore";
    case CAPTURE_STACKS:
        return "snapcore --stacks";
    case CAPTURE_PACK:
        return "corestack --pack";
    default:
        return core->written_by_gdb ? "gdb" : "the kernel or another tool";
    }
}

void core_note_findings(struct core *core)
{
    struct target *target = core->target;
    struct arena *arena = &target->arena;
    const struct capture_note *capture = &target->capture;
    report_explain(
        &target->findings, "core",
        arena_printf(arena, "written by %s%s; %zu threads; modules found through %s", writer(core),
                     core->wrapping, target->threads.count,
                     core->files.count ? "its list of files" : "the dynamic linker's list"),
        NULL);
    const char *shortfall = core_shortfall(core);
    if (shortfall)
        warn(core, arena_printf(arena, "the core is %s", shortfall),
             "get a whole copy; if it was written like this, raise `ulimit -c` or "
             "systemd-coredump's limits, or free disk space");
    if (core->notes_damaged && !shortfall)
        warn(core, "the core's notes are damaged, so threads or modules may be missing",
             "get another copy");
    if (capture->stale_bytes)
        warn(core,
             arena_printf(arena,
                          "%s of the core were copied before the pause and may be out of date",
                          amount(core, capture->stale_bytes)),
             "capture with a longer --max-pause");
    if (capture->missing_bytes)
        warn(core,
             arena_printf(arena, "%s of the process's memory could not be captured",
                          amount(core, capture->missing_bytes)),
             "capture as root, from outside the process's cgroup, with a longer --max-pause");
    if (capture->ran_in_pause.count)
        warn(core,
             arena_printf(arena,
                          "%zu of the threads, such as %d, may have run during the capture, since "
                          "a stop would have cut a write or a receive short; their stacks, and "
                          "what they changed, may be from another moment",
                          capture->ran_in_pause.count, capture->ran_in_pause.items[0]),
             "capture from where perf_event_open is allowed, such as the host");
    if (capture->unstopped.count)
        warn(core,
             arena_printf(arena, "%zu of the threads did not stop for the capture",
                          capture->unstopped.count),
             NULL);
}
