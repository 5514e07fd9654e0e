#include "session.h"

#include "live/live_process.h"

#include <errno.h>
#include <libgen.h>

/* A command's own keys start at 256. */
enum { KEY_COLOR = 1024, KEY_DEBUG_DIR, KEY_DEBUGINFOD, KEY_EXE, KEY_SYSROOT, KEY_VALUES };

static const char *const format_names[] = {[FORMAT_TEXT] = "text",
                                           [FORMAT_JSON] = "json",
                                           [FORMAT_JSTACK] = "jstack",
                                           [FORMAT_FOLDED] = "folded",
                                           [FORMAT_HTML] = "html"};
enum { FORMAT_COUNT = sizeof format_names / sizeof *format_names };

struct parsing {
    struct session *session;
    void *command_input;
    /* The formats that the command has. The names end with NULL. */
    enum format formats[FORMAT_COUNT];
    const char *names[FORMAT_COUNT + 1];
};

static bool terminal_wants_colour(void)
{
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(no_colour && *no_colour) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    static const char *const whens[] = {"never", "always", "auto", NULL};
    const struct parsing *parsing = state->input;
    struct session *session = parsing->session;
    switch (key) {
    case ARGP_KEY_ARG:
        VEC_PUSH(&session->cores, argument);
        return 0;
    case 'p':
        VEC_PUSH(&session->pids, cli_positive(state, "a pid", argument));
        return 0;
    case 'f':
        session->render.format =
            parsing->formats[cli_choice(state, "--format", argument, parsing->names)];
        session->format_given = true;
        return 0;
    case KEY_COLOR:
        session->render.colour = (const bool[]){
            false, true, terminal_wants_colour()}[cli_choice(state, "--color", argument, whens)];
        return 0;
    case KEY_VALUES:
        session->values = session->render.values = true;
        return 0;
    case KEY_EXE:
        session->files.executable = argument;
        return 0;
    case KEY_SYSROOT:
        session->files.sysroot = session->native.sysroot = argument;
        return 0;
    case KEY_DEBUG_DIR:
        if (access(argument, F_OK) != 0)
            argp_error(state, "--debug-dir: there is no such folder; check the path");
        VEC_PUSH(&session->native.debug_dirs, argument);
        return 0;
    case KEY_DEBUGINFOD:
        session->native.debuginfod = true;
        return 0;
    case ARGP_KEY_SUCCESS:
        if (session->cores.count && session->pids.count)
            argp_error(state, "give only one of cores and -p");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

// NOLINTNEXTLINE(readability-non-const-parameter): argp fixes the type.
static error_t share_inputs(int key, char *argument, struct argp_state *state)
{
    (void)argument;
    if (key != ARGP_KEY_INIT)
        return ARGP_ERR_UNKNOWN;
    struct parsing *parsing = state->input;
    state->child_inputs[0] = parsing->command_input;
    state->child_inputs[1] = parsing;
    return 0;
}

void session_begin(struct session *session, const struct command_line *line, int argc, char **argv)
{
    struct parsing parsing = {.session = session, .command_input = line->input};
    const uint32_t formats =
        1U << FORMAT_TEXT | 1U << FORMAT_JSON | 1U << FORMAT_HTML | line->more_formats;
    for (size_t format = 0, count = 0; format < FORMAT_COUNT; format++)
        if (formats >> format & 1) {
            parsing.formats[count] = (enum format)format;
            parsing.names[count++] = format_names[format];
        }
    AUTO_FREE char *choices = cli_list(parsing.names);
    AUTO_FREE char *format_help = xasprintf("%s; the default is text", choices);
    AUTO_FREE char *values_help =
        line->values ? xasprintf("Also %s, which may be secret", line->values) : NULL;
    const struct argp_option options[] = {
        {"values", KEY_VALUES, NULL, 0, values_help, GROUP_OUTPUT},

        {NULL, 0, NULL, 0, "What to read, in place of cores:", GROUP_INPUTS},
        {"pid", 'p', "PID", 0, "A running process; any pause is brief", 0},

        {NULL, 0, NULL, 0, "What to print:", GROUP_OUTPUT},
        {"format", 'f', "FORMAT", 0, format_help, 0},
        {"color", KEY_COLOR, "WHEN", 0, "auto (the default), always or never", 0},

        {NULL, 0, NULL, 0, "Where binaries and symbols are:", GROUP_BINARIES},
        {"exe", KEY_EXE, "FILE", 0, "The program that the process ran", 0},
        {"sysroot", KEY_SYSROOT, "DIR", 0, "A copy of the process's root folder", 0},
        {"debug-dir", KEY_DEBUG_DIR, "DIR", 0, "A folder of debug files; may be repeated", 0},
        {"debuginfod", KEY_DEBUGINFOD, NULL, 0,
         "Ask the servers in DEBUGINFOD_URLS; nothing else uses the network", 0},
        {0},
    };
    const struct argp shared = {.options = options + !line->values, .parser = parse_option};
    const struct argp_child children[] = {{.argp = &line->parser}, {.argp = &shared}, {0}};
    const struct argp parser = {.parser = share_inputs, .children = children};
    session->render.colour = terminal_wants_colour();
    argp_parse(&parser, argc, argv, 0, NULL, &parsing);
    cli_handle_file_signals(EXIT_NO_REPORT);
}

void session_fail(struct session *session, const struct error *error)
{
    cli_say("%s", error->text);
    session->something_missing = true;
}

int session_end(struct session *session, int write_error)
{
    if (fclose(stdout) != 0 && !write_error)
        write_error = errno;
    VEC_FREE(&session->cores);
    VEC_FREE(&session->pids);
    VEC_FREE(&session->render.filter.threads);
    VEC_FREE(&session->native.debug_dirs);
    if (write_error && write_error != EPIPE) {
        cli_say("cannot write the report: %s; send it somewhere else", strerror(write_error));
        return EXIT_NO_REPORT;
    }
    if (!session->reports)
        return EXIT_NO_REPORT;
    return session->something_missing ? EXIT_PART : EXIT_WHOLE;
}

static struct subject new_subject(const struct session *session)
{
    struct subject subject = {.native = session->native};
    subject.native.debug_dirs = (string_list){0};
    VEC_EACH (folder, &session->native.debug_dirs)
        VEC_PUSH(&subject.native.debug_dirs, *folder);
    return subject;
}

static bool adopt(const struct session *session, struct target *target, struct subject *out)
{
    if (!target)
        return false;
    *out = new_subject(session);
    out->target = target;
    out->tables = vm_tables_load(target);
    return true;
}

bool subject_open_core(const struct session *session, const char *path, struct subject *out,
                       struct error *error)
{
    return subject_open_next_core(session, path, NULL, out, error);
}

bool subject_open_next_core(const struct session *session, const char *path,
                            struct core_archive *archive, struct subject *out, struct error *error)
{
    if (!adopt(session, target_open_next_core(path, &session->files, archive, error), out)) {
        if (*path && !path[strspn(path, "0123456789")] && access(path, F_OK) != 0)
            error_set(error, "there is no file %s; for a running process, use -p %s", path, path);
        return false;
    }
    /* Debug files may lie beside the core. */
    out->path_copy = xstrdup(path);
    VEC_PUSH(&out->native.debug_dirs, dirname(out->path_copy));
    return true;
}

bool subject_open_running(const struct session *session, int32_t pid, struct subject *out,
                          struct error *error)
{
    return adopt(session, target_open_process(pid, error), out);
}

bool subject_snapshot(const struct session *session, int32_t pid,
                      const struct snapshot_options *options, struct subject *out,
                      struct error *error)
{
    *out = new_subject(session);
    if (!snapshot_take(pid, options, &out->snapshot, error)) {
        subject_close(out);
        return false;
    }
    out->target = out->snapshot.target;
    out->tables = out->snapshot.tables;
    return true;
}

void subject_close(struct subject *subject)
{
    if (subject->snapshot.target) {
        snapshot_free(&subject->snapshot);
    } else {
        vm_tables_free(subject->tables);
        target_close(subject->target);
    }
    VEC_FREE(&subject->native.debug_dirs);
    free(subject->path_copy);
    *subject = (struct subject){0};
}
