/* corestack with no command: the stacks of cores and running processes. */
#include "capture/small/pack.h"
#include "commands.h"
#include "crash/crash.h"
#include "live/observe.h"
#include "session.h"
#include "stacks/stacks.h"
#include "view_options.h"

struct run {
    struct session session;
    bool all, no_watch;
    const char *pack;
    struct renderer *renderer;
    size_t unmatched;
};

enum { KEY_ALL = 256, KEY_EXPLAIN, KEY_LINES, KEY_NO_WATCH, KEY_PACK };

static const struct argp_option option_table[] = {
    {"all", KEY_ALL, NULL, 0, "Every process that you may read, one at a time", GROUP_INPUTS},
    {"no-watch", KEY_NO_WATCH, NULL, 0, NO_WATCH_HELP, 0},

    {"lines", KEY_LINES, NULL, 0,
     "Source lines and inlined calls for all native code, even from large debug files",
     GROUP_OUTPUT},
    {"explain", KEY_EXPLAIN, NULL, 0, "What was found, what was not, and what to do about it", 0},
    {"pack", KEY_PACK, "FILE.tar.gz", 0, "Write one small file to attach to a bug report", 0},
    {0},
};

static const char help[] =
    "Print the Java and native stacks of a core or a running process, and name what is wrong.\n"
    "A CORE may be compressed, an archive from --pack or snapcore --stdout, or - for standard "
    "input.\v"
    "Examples:\n"
    "  corestack core.1234                    the faults first, then the threads\n"
    "  corestack -p 1234                      the same for a running process\n"
    "  corestack -t 'http-*' core.1234        only some threads\n"
    "  corestack --values -t main core.1234   what is that thread working on?\n"
    "  corestack -f html core.1234 > r.html   a page with graphs and search\n"
    "  corestack --explain core.1234          why are there bare addresses?\n"
    "  corestack --pack bug.tar.gz core.1234  one file for the bug report\n\n"
    "Exit status: 0 every stack is whole, 1 something is missing, 2 no report,\n64 wrong usage.";

static char *add_commands_to_help(int key, const char *text, void *input)
{
    (void)input;
    if (key != ARGP_KEY_HELP_POST_DOC)
        return (char *)text;
    AUTO_FREE char *commands = commands_describe();
    return xasprintf("%s%s", commands, text);
}

static void check_options(const struct argp_state *state, struct run *run)
{
    struct session *session = &run->session;
    struct render_options *render = &session->render;
    const size_t named = session->cores.count + session->pids.count;
    if (!named && !run->all)
        argp_error(state, "name a core, or give -p PID or --all");
    if ((session->cores.count > 0) + (session->pids.count > 0) + run->all > 1)
        argp_error(state, "give only one of cores, -p and --all");
    render->several = run->all || named > 1;
    if (run->pack && render->several)
        argp_error(state, "--pack takes one core or one process");
    if (run->pack && strcmp(run->pack, "-") == 0)
        argp_error(state, "--pack writes a file; name it, as in --pack bug.tar.gz");
    if (render->explain && !format_has_remarks(render->format))
        argp_error(state, "--explain goes with the text, json and html formats");
    if (session->values && !format_has_remarks(render->format))
        argp_error(state, "--values goes with the text, json and html formats");
    if (render->format == FORMAT_JSTACK && !session->frames_given)
        render->filter.frames = FRAMES_JAVA;
}

// NOLINTNEXTLINE(readability-non-const-parameter): argp fixes the type.
static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct run *run = state->input;
    struct render_options *render = &run->session.render;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &run->session;
        return 0;
    case KEY_NO_WATCH:
        run->no_watch = true;
        return 0;
    case KEY_EXPLAIN:
        render->explain = true;
        return 0;
    case KEY_ALL:
        run->all = true;
        return 0;
    case KEY_PACK:
        run->pack = argument;
        return 0;
    case KEY_LINES:
        run->session.native.lines = true;
        return 0;
    case ARGP_KEY_END:
        check_options(state, run);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static void count_result(struct run *run, enum render_result result)
{
    run->session.reports += result != RENDERED_NOTHING;
    run->unmatched += result == RENDERED_NOTHING;
    run->session.something_missing |= result == RENDERED_PART;
}

static void print_report(struct run *run, const struct report *report)
{
    count_result(run, render_report(run->renderer, report));
    if (!format_has_remarks(run->session.render.format))
        VEC_EACH (warning, &report->diagnostics.warnings)
            cli_say("warning: process %" PRId32 ": %s", report->process.pid, *warning);
}

/* The pack holds the default report, whatever this run prints. Returns whether the run is to print
 * a report too. */
static bool write_pack(struct run *run, struct pack_input input, const struct report *report)
{
    AUTO_FREE char *text = NULL;
    AUTO_FREE char *contents = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&text, &size);
    if (!memory)
        xmalloc_failed(BUFSIZ);
    const struct render_options defaults = {0};
    struct renderer *renderer = render_open(memory, &defaults);
    const enum render_result result = render_report(renderer, report);
    render_close(renderer);
    fclose(memory);
    input.report_text = (struct span){(const uint8_t *)text, size};

    struct error error;
    if (!pack_write(run->pack, &input, &contents, &error)) {
        session_fail(&run->session, &error);
        return false;
    }
    const struct session *session = &run->session;
    const bool prints = session->format_given || session->render.explain || session->values;
    fputs(contents, prints ? stderr : stdout);
    if (!prints)
        count_result(run, result);
    return prints;
}

static void analyse(const struct run *run, const struct subject *subject,
                    const struct unwinder *unwinder, bool values, struct report *report)
{
    const enum capture_kind kind = subject->target->capture.kind;
    const bool is_small =
        !subject->snapshot.target && (kind == CAPTURE_STACKS || kind == CAPTURE_PACK);
    if (values && !is_small)
        stacks_analyse_with_values(subject->target, subject->tables, unwinder,
                                   &run->session.render.filter, report);
    else
        stacks_analyse(subject->target, subject->tables, unwinder, report);
    if (run->session.render.full)
        crash_read_events(subject->target, subject->tables, report);
    if (values && is_small && subject->tables) {
        diagnostics_warn(&report->diagnostics,
                         "%s holds no values of Java variables; for those, take a full core with "
                         "`snapcore PID`, or "
                         "run `corestack --values -p PID`",
                         kind == CAPTURE_PACK ? "a pack" : "a core from --stacks");
        report->diagnostics.incomplete = true;
    }
}

static void report_and_close(struct run *run, struct subject *subject)
{
    /* A pack's text report must not have what its core lacks. */
    subject->target->is_for_pack = run->pack != NULL;
    if (run->pack)
        activity_drop_addresses(&subject->target->activity);
    struct unwinder *unwinder = native_open(subject->target, &subject->native);
    struct report report = {0};
    analyse(run, subject, unwinder, run->session.values && !run->pack, &report);
    const struct pack_input input = {
        .target = subject->target, .tables = subject->tables, .native = &subject->native};
    const bool prints = !run->pack || write_pack(run, input, &report);
    /* The first report must stay, since the unwinder has cached names in its arena. */
    struct report with_values = {0};
    const bool walks_again = prints && run->pack && run->session.values;
    if (walks_again)
        analyse(run, subject, unwinder, true, &with_values);
    snapshot_release_memory(&subject->snapshot);
    if (prints)
        print_report(run, walks_again ? &with_values : &report);
    report_free(&with_values);
    report_free(&report);
    native_close(unwinder);
    subject_close(subject);
}

static void report_core(struct run *run, const char *path)
{
    struct error error;
    struct subject subject;
    if (subject_open_core(&run->session, path, &subject, &error))
        report_and_close(run, &subject);
    else
        session_fail(&run->session, &error);
}

static bool report_process(struct run *run, int32_t pid, const pid_list *parents,
                           struct error *error)
{
    /* Only a pack stores what is read, so only a pack need honour MADV_DONTDUMP. */
    const struct snapshot_options options = {
        .watch_ms = run->all || run->no_watch ||
                            !(run->pack || format_has_remarks(run->session.render.format))
                        ? NO_WATCH
                        : 0,
        .ignore_dontdump = !run->pack,
        .for_report = true,
        .for_pack = run->pack,
        .values_of = run->session.values ? &run->session.render.filter : NULL,
        .parents = parents};
    struct subject subject;
    if (!subject_snapshot(&run->session, pid, &options, &subject, error))
        return false;
    report_and_close(run, &subject);
    return true;
}

static void report_every_process(struct run *run)
{
    struct error error;
    pid_list pids = {0}, parents = {0};
    proc_list_parents(&parents);
    proc_list_pids(&pids);
    VEC_EACH (pid, &pids)
        if (*pid != getpid() && !render_error(run->renderer))
            report_process(run, *pid, &parents, &error);
    VEC_FREE(&pids);
    VEC_FREE(&parents);
    if (!run->session.reports && !run->unmatched)
        cli_say("there is no other process that you may read; -p PID says why not");
}

static void report_inputs(struct run *run)
{
    struct error error;
    const char *first_core = run->session.cores.count ? run->session.cores.items[0] : NULL;
    if (run->pack && !pack_check_path(run->pack, first_core, &error)) {
        session_fail(&run->session, &error);
        return;
    }
    VEC_EACH (core, &run->session.cores)
        if (!render_error(run->renderer))
            report_core(run, *core);
    VEC_EACH (pid, &run->session.pids)
        if (!render_error(run->renderer) && !report_process(run, *pid, NULL, &error))
            session_fail(&run->session, &error);
    if (run->all)
        report_every_process(run);
    if (!run->session.reports && run->unmatched)
        cli_say("no thread matches --thread; --full --depth 1 lists every thread's id and name");
}

int command_stacks(int argc, char **argv)
{
    struct run run = {0};
    const struct argp_child children[] = {{.argp = &view_options}, {0}};
    const struct command_line line = {
        .parser = {.options = option_table,
                   .parser = parse_option,
                   .args_doc = "CORE...\n-p PID\n--all",
                   .doc = help,
                   .children = children,
                   .help_filter = add_commands_to_help},
        .input = &run,
        .values = "the variables of Java frames and the registers of a crash",
        .more_formats = 1U << FORMAT_JSTACK | 1U << FORMAT_FOLDED};
    session_begin(&run.session, &line, argc, argv);
    run.renderer = render_open(stdout, &run.session.render);
    report_inputs(&run);
    return session_end(&run.session, render_close(run.renderer));
}
