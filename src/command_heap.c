/* corestack heap: what fills the Java heap, and who holds it. */
#include "base/addrmap.h"
#include "base/text.h"
#include "capture/capture.h"
#include "commands.h"
#include "format/sidecar.h"
#include "heap/heap.h"
#include "heap/hprof/hprof.h"
#include "io/file.h"
#include "live/observe.h"
#include "proc/proc.h"
#include "proc/quota.h"
#include "render/heap/heap_render.h"
#include "session.h"

#include <signal.h>
#include <sys/resource.h>

struct run {
    struct session session;
    struct heap_options options;
    bool all_classes;
    const char *hprof_path;
    struct hprof_file hprof;
    struct cli_bar bar;
};

enum { KEY_HISTOGRAM = 256, KEY_HPROF, KEY_FULL };

static const struct argp_option option_table[] = {
    {"histogram", KEY_HISTOGRAM, NULL, 0, "Only counts and shallow sizes, which is faster",
     GROUP_OUTPUT},
    {"hprof", KEY_HPROF, "FILE", 0,
     "Write a heap dump, with all of the process's data, instead of a report. FILE.gz is "
     "gzipped, and - is standard output",
     GROUP_OUTPUT},
    {"full", KEY_FULL, NULL, 0, "Every class, and not only the largest", GROUP_OUTPUT},
    {0},
};

static const char help[] =
    "Say what fills the Java heap, and who holds it. It needs a full core, as `snapcore PID` "
    "takes. With two cores of one process, also say what grew.\v"
    "Examples:\n"
    "  corestack heap core.1234                   the suspects, then the classes\n"
    "  corestack heap -p 1234                     the same, through a temporary core\n"
    "  corestack heap early.1234 late.1234        what grew\n"
    "  corestack heap --hprof h.hprof core.1234   a heap dump for MAT or VisualVM\n"
    "  corestack heap -f html core.1234 > h.html  a page with a picture to zoom\n\n"
    "Exit status: 0 the whole heap was read, 1 something is missing, 2 no report,\n64 wrong usage.";

// NOLINTNEXTLINE(readability-non-const-parameter): argp fixes the type.
static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct run *run = state->input;
    const struct session *session = &run->session;
    switch (key) {
    case KEY_HISTOGRAM:
        run->options.histogram = true;
        return 0;
    case KEY_HPROF:
        run->hprof_path = argument;
        return 0;
    case KEY_FULL:
        run->all_classes = true;
        return 0;
    case ARGP_KEY_END:
        run->options.values = session->values;
        if (session->cores.count + session->pids.count == 0 || session->cores.count > 2 ||
            session->pids.count > 1)
            argp_error(state, "name a core, or two cores of one process, or give one -p PID");
        if (run->hprof_path &&
            (session->cores.count > 1 || session->format_given || run->options.histogram))
            argp_error(state, "--hprof takes one core, and prints no report or histogram");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

/* A capture's files have their names only from its end until they have been opened. */
static char *temporary_names[2];

static void remove_temporary(int signal)
{
    for (size_t i = 0; i < ARRAY_SIZE(temporary_names); i++)
        unlink(temporary_names[i]);
    if (signal)
        raise(signal);
}

static void on_ending_signals(void (*handler)(int))
{
    static const int SIGNALS[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    for (size_t i = 0; i < ARRAY_SIZE(SIGNALS); i++)
        if (signal(SIGNALS[i], SIG_IGN) != SIG_IGN)
            sigaction(SIGNALS[i],
                      &(struct sigaction){.sa_handler = handler, .sa_flags = (int)SA_RESETHAND},
                      NULL);
}

static const char *temporary_folder(void)
{
    for (size_t i = 0; file_temporary_folder(i); i++)
        if (access(file_temporary_folder(i), W_OK) == 0)
            return file_temporary_folder(i);
    return file_temporary_folder(0);
}

static bool open_process(struct run *run, int32_t pid, struct subject *out, struct error *error)
{
    if (!subject_open_running(&run->session, pid, out, error))
        return false;
    const bool has_jvm = out->tables != NULL;
    subject_close(out);
    if (!has_jvm)
        return error_set(error, "process %" PRId32 " has no HotSpot JVM, so no Java heap", pid);
    AUTO_FREE char *prefix = xasprintf("%s/corestack-%" PRIx64, temporary_folder(), hash_seed);
    AUTO_FREE char *core = xasprintf("%s.%" PRId32, prefix, pid);
    AUTO_FREE char *sidecar = xasprintf("%s" SIDECAR_SUFFIX, core);
    temporary_names[0] = core;
    temporary_names[1] = sidecar;
    const struct capture_options options = {
        .prefix = prefix, .watch_ms = NO_WATCH, .progress = run->options.work.progress};
    struct capture_result result;
    on_ending_signals(remove_temporary);
    const bool ok = capture_process(pid, &options, &result, error) &&
                    subject_open_core(&run->session, core, out, error);
    remove_temporary(0);
    on_ending_signals(SIG_DFL);
    capture_result_free(&result);
    return ok;
}

static uint64_t memory_left(void)
{
    struct rlimit data;
    const uint64_t headroom = proc_own_limits().memory;
    const uint64_t memory = headroom - MIN(headroom, MEMORY_RESERVE);
    return getrlimit(RLIMIT_DATA, &data) == 0 ? MIN(memory, data.rlim_cur) : memory;
}

/* `core` is NULL for the process that -p names. */
static bool analyse(struct run *run, const char *core, struct heap_report *report)
{
    struct error error;
    struct subject subject;
    bool ok = core ? subject_open_core(&run->session, core, &subject, &error)
                   : open_process(run, run->session.pids.items[0], &subject, &error);
    if (ok) {
        run->options.memory = memory_left();
        run->options.is_beside_target = !core;
        ok = run->hprof_path
                 ? hprof_write(&run->hprof, subject.target, subject.tables, run->options.work,
                               run->options.memory, report, &error)
                 : heap_analyse(subject.target, subject.tables, &run->options, report, &error);
        subject_close(&subject);
    }
    cli_bar_erase(&run->bar);
    if (!ok)
        session_fail(&run->session, &error);
    return ok;
}

/* Warns, and gives false, if a difference between the two would mean nothing. */
static bool are_comparable(const struct heap_report *earlier, struct heap_report *later)
{
    VEC_EACH (warning, &earlier->diagnostics.warnings)
        diagnostics_warn(&later->diagnostics, "in the earlier core, %s", *warning);
    later->diagnostics.incomplete |= earlier->diagnostics.incomplete;
    if (earlier->process.pid != later->process.pid)
        diagnostics_warn(&later->diagnostics,
                         "the earlier core is of another process, %" PRId32
                         ", so a difference need not be growth",
                         earlier->process.pid);
    return !earlier->in_full_collection && !later->in_full_collection && !earlier->is_damaged &&
           !later->is_damaged;
}

/* `earlier` may be NULL. Returns the errno of a write that failed, or 0. */
static int print(struct run *run, const struct heap_report *earlier, struct heap_report *report)
{
    const struct render_options *render = &run->session.render;
    struct heap_view view = {report, NULL, run->all_classes || run->options.histogram};
    struct heap_growth growth = {0};
    if (earlier && are_comparable(earlier, report)) {
        heap_growth_find(earlier, report, &growth);
        view.growth = &growth;
    }
    struct writer out = document_open(stdout, render->format, render->colour);
    heap_render(&out, render->format, &view);
    heap_growth_free(&growth);
    run->session.reports++;
    run->session.something_missing |= report->diagnostics.incomplete;
    return document_close(&out);
}

static int report_inputs(struct run *run)
{
    const string_list *cores = &run->session.cores;
    struct heap_report first = {0}, second = {0};
    int write_error = 0;
    const bool ok = analyse(run, cores->count ? cores->items[0] : NULL, &first);
    if (ok && cores->count < 2) {
        write_error = print(run, NULL, &first);
    } else if (ok && analyse(run, cores->items[1], &second)) {
        const int64_t time = second.process.captured_at;
        write_error = time && time < first.process.captured_at ? print(run, &second, &first)
                                                               : print(run, &first, &second);
    }
    heap_report_free(&first);
    heap_report_free(&second);
    return write_error;
}

static int export_input(struct run *run)
{
    struct session *session = &run->session;
    struct heap_report report = {0};
    struct error error;
    if (!hprof_create(&run->hprof, run->hprof_path, &error)) {
        session_fail(session, &error);
    } else if (analyse(run, session->cores.count ? session->cores.items[0] : NULL, &report)) {
        VEC_EACH (warning, &report.diagnostics.warnings)
            cli_say("warning: %s", *warning);
        cli_say("wrote %s: %" PRIu64 " objects, %s, with all of their data", run->hprof.name,
                report.live.count, size_text(run->hprof.size).text);
        session->reports++;
        session->something_missing |= report.diagnostics.incomplete;
    }
    hprof_close(&run->hprof);
    heap_report_free(&report);
    return 0;
}

int command_heap(int argc, char **argv)
{
    struct run run = {0};
    const struct command_line line = {.parser = {.options = option_table,
                                                 .parser = parse_option,
                                                 .args_doc = "CORE [LATER-CORE]\n-p PID",
                                                 .doc = help},
                                      .input = &run,
                                      .values = "some keys and strings"};
    session_begin(&run.session, &line, argc, argv);
    run.options.picture = run.session.render.format == FORMAT_HTML;
    run.options.work = (struct heap_work){proc_own_limits().cpus, cli_bar_open(&run.bar), 0};
    return session_end(&run.session, (run.hprof_path ? export_input : report_inputs)(&run));
}
