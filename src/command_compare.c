/* corestack compare: which threads got nowhere between several captures of one process. */
#include "commands.h"
#include "core/core_file.h"
#include "format/sidecar.h"
#include "live/observe.h"
#include "render/compare/compare_render.h"
#include "series.h"
#include "session.h"
#include "stacks/stacks.h"
#include "view_options.h"

#include <elf.h>

struct run {
    struct session session;
    struct series series;
    moment_list moments;
};

enum { KEY_COUNT = 256, KEY_INTERVAL };

static const struct argp_option option_table[] = {
    {"count", KEY_COUNT, "N", 0, "With -p: how many captures (default 3)", GROUP_INPUTS},
    {"interval", KEY_INTERVAL, "SECONDS", 0, "With -p: how far apart (default 1)", 0},
    {0},
};

static const char help[] =
    "Say which threads are stuck, spinning or moving in several captures of one process, and "
    "whether a queue grows. The captures may be named in any order, and an archive may hold many.\v"
    "Examples:\n"
    "  corestack compare -p 1234       three captures, a second apart\n"
    "  corestack compare core.1234.*   those of snapcore --stacks --count 3 1234\n"
    "  corestack compare -f folded --count 100 --interval 0.1 -p 1234\n"
    "                                  a profile, for a flame graph\n\n"
    "Exit status: 0 every stack is whole, 1 something is missing, 2 no report,\n64 wrong usage.";

// NOLINTNEXTLINE(readability-non-const-parameter): argp fixes the type.
static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct run *run = state->input;
    const struct session *session = &run->session;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &run->session;
        return 0;
    case KEY_COUNT:
        series_set_count(&run->series, state, argument);
        return 0;
    case KEY_INTERVAL:
        series_set_interval(&run->series, state, argument);
        return 0;
    case ARGP_KEY_END:
        if (session->cores.count + session->pids.count == 0 || session->pids.count > 1)
            argp_error(state, "name captures of one process, or give one -p PID");
        if (session->cores.count && run->series.count)
            argp_error(state, "--count and --interval go with -p");
        if (run->series.count == 1)
            argp_error(state, "a comparison needs a --count of 2 or more");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

/* `number` is that of the capture among several with one name, or 0. */
static void add_moment(struct run *run, struct subject *subject, const char *name, size_t number)
{
    const struct target *target = subject->target;
    struct moment *moment = xmalloc(sizeof *moment);
    *moment =
        (struct moment){.start_ticks = target->activity.start_ticks,
                        .boot_ns = target->activity.boot_ns,
                        .layout = {target_auxv(target, AT_RANDOM), target_auxv(target, AT_BASE),
                                   target_auxv(target, AT_ENTRY)},
                        .number = run->moments.count};
    struct arena *arena = &moment->report.arena;
    moment->label =
        number ? arena_printf(arena, "capture %zu of %s", number, name) : arena_strdup(arena, name);
    struct unwinder *unwinder = native_open(subject->target, &subject->native);
    stacks_analyse(target, subject->tables, unwinder, &moment->report);
    native_close(unwinder);
    subject_close(subject);
    VEC_PUSH(&run->moments, moment);
}

static void add_file(struct run *run, const char *path)
{
    struct error error;
    struct subject subject;
    struct core_archive archive = {0};
    size_t number = 0;
    do {
        if (subject_open_next_core(&run->session, path, &archive, &subject, &error))
            add_moment(run, &subject, path, archive.cores.count ? number + 1 : 0);
        else
            session_fail(&run->session, &error);
    } while (number++ < archive.cores.count);
    core_archive_free(&archive);
}

static void add_files(struct run *run)
{
    cli_raise_file_limit(); /* An archive takes two descriptors for each capture. */
    VEC_EACH (path, &run->session.cores) {
        const char *suffix = strrchr(*path, '.');
        /* A pattern like core.1234.* names the sidecars too. */
        if (!suffix || strcmp(suffix, SIDECAR_SUFFIX) != 0)
            add_file(run, *path);
    }
}

static void add_process(struct run *run, int32_t pid)
{
    const struct snapshot_options options = {
        .watch_ms = NO_WATCH, .ignore_dontdump = true, .for_report = true};
    AUTO_FREE char *name = xasprintf("process %" PRId32, pid);
    for (uint32_t i = 0; i < (run->series.count ?: DEFAULT_SERIES); i++) {
        struct error error;
        struct subject subject;
        series_wait(&run->series);
        if (!subject_snapshot(&run->session, pid, &options, &subject, &error)) {
            session_fail(&run->session, &error);
            return;
        }
        add_moment(run, &subject, name, i + 1);
    }
}

static bool print(struct run *run, struct writer *out, struct error *error)
{
    struct session *session = &run->session;
    enum render_result result = RENDERED_NOTHING;
    if (!moments_order(&run->moments, error))
        return false;
    if (session->render.format == FORMAT_FOLDED) {
        result = print_profile(out, &session->render, &run->moments);
    } else if (run->moments.count < 2) {
        return error_set(error,
                         "there is only one capture; name another of the same process, or take "
                         "several with snapcore --stacks --count 3 PID");
    } else {
        struct comparison comparison;
        const bool built =
            comparison_build(&comparison, &run->moments, &session->render.filter, error);
        if (built && comparison.threads.count) {
            compare_render(out, &session->render, &comparison);
            result = comparison.diagnostics.incomplete ? RENDERED_PART : RENDERED_WHOLE;
        }
        comparison_free(&comparison);
        if (!built)
            return false;
    }
    session->reports += result != RENDERED_NOTHING;
    session->something_missing |= result == RENDERED_PART;
    return result != RENDERED_NOTHING ||
           error_set(error, "no thread matches --thread; leave it out to see their names");
}

int command_compare(int argc, char **argv)
{
    struct run run = {0};
    const struct argp_child children[] = {{.argp = &view_options}, {0}};
    const struct command_line line = {.parser = {.options = option_table,
                                                 .parser = parse_option,
                                                 .args_doc = "CORE CORE...\n-p PID",
                                                 .doc = help,
                                                 .children = children},
                                      .input = &run,
                                      .more_formats = 1U << FORMAT_FOLDED};
    session_begin(&run.session, &line, argc, argv);
    if (run.session.pids.count)
        add_process(&run, run.session.pids.items[0]);
    else
        add_files(&run);
    struct error error;
    struct writer out = document_open(stdout, run.session.render.format, run.session.render.colour);
    if (!run.moments.count && !run.session.something_missing)
        cli_say("those are sidecars; name the cores, and their sidecars are found beside them");
    if (run.moments.count && !print(&run, &out, &error))
        session_fail(&run.session, &error);
    VEC_EACH (moment, &run.moments) {
        report_free(&(*moment)->report);
        free(*moment);
    }
    VEC_FREE(&run.moments);
    return session_end(&run.session, document_close(&out));
}
