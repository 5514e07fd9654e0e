/* corestack info: where the memory went, and how the JVM is set up. */
#include "commands.h"
#include "info/info.h"
#include "render/info/info_render.h"
#include "session.h"

struct run {
    struct session session;
    bool full;
};

enum { KEY_FULL = 256 };

static const struct argp_option option_table[] = {
    {"full", KEY_FULL, NULL, 0, "Every flag, kind of class loader and performance counter",
     GROUP_OUTPUT},
    {0},
};

static const char help[] =
    "Say where a process's resident memory went, and how its JVM is set up. It needs a full core, "
    "as `snapcore PID` takes, or -p, which does not pause the process.\v"
    "Examples:\n"
    "  corestack info -p 1234             memory by kind, the JVM, limits, flags\n"
    "  corestack info core.1234           the same, as it was at the capture\n"
    "  corestack info --values core.1234  also the command line and the properties\n\n"
    "Exit status: 0 a whole report, 1 something is missing, 2 no report, 64 wrong usage.";

// NOLINTNEXTLINE(readability-non-const-parameter): argp fixes the type.
static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct run *run = state->input;
    (void)argument;
    if (key == KEY_FULL)
        run->full = true;
    else if (key != ARGP_KEY_END)
        return ARGP_ERR_UNKNOWN;
    else if (run->session.cores.count + run->session.pids.count != 1)
        argp_error(state, "name one core, or give one -p PID");
    return 0;
}

static bool analyse(const struct session *session, struct info_report *report, struct error *error)
{
    struct subject subject;
    const bool is_core = session->cores.count > 0;
    if (!(is_core ? subject_open_core(session, session->cores.items[0], &subject, error)
                  : subject_open_running(session, session->pids.items[0], &subject, error)))
        return false;
    const bool ok = (is_core ? info_analyse_core : info_analyse_process)(
        subject.target, subject.tables, session->values, report, error);
    subject_close(&subject);
    return ok;
}

int command_info(int argc, char **argv)
{
    struct run run = {0};
    struct session *session = &run.session;
    const struct command_line line = {.parser = {.options = option_table,
                                                 .parser = parse_option,
                                                 .args_doc = "CORE\n-p PID",
                                                 .doc = help},
                                      .input = &run,
                                      .values =
                                          "the command line, system properties and string flags"};
    session_begin(session, &line, argc, argv);
    struct info_report report = {0};
    struct error error;
    int write_error = 0;
    if (analyse(session, &report, &error)) {
        struct writer out = document_open(stdout, session->render.format, session->render.colour);
        info_render(&out, session->render.format, &report, run.full);
        write_error = document_close(&out);
        session->reports++;
        session->something_missing = report.diagnostics.incomplete;
    } else {
        session_fail(session, &error);
    }
    info_report_free(&report);
    return session_end(session, write_error);
}
