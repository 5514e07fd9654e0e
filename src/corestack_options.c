#include "corestack_options.h"

#include "cli.h"

const char *argp_program_version = "corestack " PACKAGE_VERSION;

enum {
    KEY_ALL = 256,
    KEY_COLOR,
    KEY_DEBUG_DIR,
    KEY_DEBUGINFOD,
    KEY_EXE,
    KEY_EXPLAIN,
    KEY_FRAMES,
    KEY_FULL,
    KEY_LINES,
    KEY_PACK,
    KEY_SIGNATURES,
    KEY_SYSROOT,
};

static const struct argp_option option_table[] = {
    {NULL, 0, NULL, 0, "What to read, in place of cores:", 1},
    {"pid", 'p', "PID", 0, "A running process, which is paused briefly; may be repeated", 0},
    {"all", KEY_ALL, NULL, 0, "Every process that you may read, one at a time", 0},

    {NULL, 0, NULL, 0, "What to print:", 2},
    {"format", 'f', "FORMAT", 0, "text (the default), json, jstack, folded or html", 0},
    {"frames", KEY_FRAMES, "KIND", 0, "all (the default), java (the default of jstack) or native",
     0},
    {"thread", 't', "TID-OR-NAME", 0,
     "Only these threads; a name may be a shell pattern; may be repeated", 0},
    {"depth", 'n', "N", 0, "At most N frames for each thread", 0},
    {"signatures", KEY_SIGNATURES, NULL, 0, "The descriptor of each Java method", 0},
    {"lines", KEY_LINES, NULL, 0,
     "Source lines and inlined calls for all native code, even from large debug files", 0},
    {"full", KEY_FULL, NULL, 0, "Every thread and frame: no grouping and no folding", 0},
    {"color", KEY_COLOR, "WHEN", 0, "auto (the default), always or never", 0},
    {"explain", KEY_EXPLAIN, NULL, 0, "What was found, what was not, and what to do about it", 0},
    {"pack", KEY_PACK, "FILE.tar.gz", 0, "Write one small file to attach to a bug report", 0},

    {NULL, 0, NULL, 0, "Where binaries and symbols are:", 3},
    {"exe", KEY_EXE, "FILE", 0, "The program that the process ran", 0},
    {"sysroot", KEY_SYSROOT, "DIR", 0, "A copy of the process's root folder", 0},
    {"debug-dir", KEY_DEBUG_DIR, "DIR", 0, "A folder of debug files; may be repeated", 0},
    {"debuginfod", KEY_DEBUGINFOD, NULL, 0,
     "Ask the servers in DEBUGINFOD_URLS; nothing else uses the network", 0},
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
    "  corestack -f html core.1234 > r.html   a page with graphs and search\n"
    "  corestack --explain core.1234          why are there bare addresses?\n"
    "  corestack --pack bug.tar.gz core.1234  one file for the bug report\n\n"
    "Exit status: 0 every stack is whole, 1 something is missing, 2 no report,\n64 wrong usage.";

/* The index of the argument in `choices`, which ends with NULL. */
static int parse_choice(const struct argp_state *state, const char *option, const char *argument,
                        const char *const *choices)
{
    char wanted[80] = "";
    for (int i = 0; choices[i]; i++) {
        if (strcmp(argument, choices[i]) == 0)
            return i;
        const size_t used = strlen(wanted);
        const char *separator = choices[i + 1] ? ", " : " or ";
        snprintf(wanted + used, sizeof wanted - used, "%s%s", i ? separator : "", choices[i]);
    }
    cli_refuse(state, option, wanted, argument);
    return 0;
}

static bool terminal_wants_colour(void)
{
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(no_colour && *no_colour) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

static void finish(const struct argp_state *state, struct options *options)
{
    struct render_options *render = &options->render;
    const size_t named = options->cores.count + options->pids.count;
    if (!named && !options->all)
        argp_error(state, "name a core, or give -p PID or --all");
    if ((options->cores.count > 0) + (options->pids.count > 0) + options->all > 1)
        argp_error(state, "give only one of cores, -p and --all");
    render->several = options->all || named > 1;
    if (options->pack && render->several)
        argp_error(state, "--pack takes one core or one process");
    if (options->pack && strcmp(options->pack, "-") == 0)
        argp_error(state, "--pack writes a file; name it, as in --pack bug.tar.gz");
    if (render->explain && !format_has_remarks(render->format))
        argp_error(state, "--explain goes with the text, json and html formats");
    if (render->format == FORMAT_JSTACK && !options->frames_given)
        render->filter.frames = FRAMES_JAVA;
}

static error_t parse_output_option(int key, const char *argument, const struct argp_state *state)
{
    static const char *const formats[] = {
        [FORMAT_TEXT] = "text",     [FORMAT_JSON] = "json", [FORMAT_JSTACK] = "jstack",
        [FORMAT_FOLDED] = "folded", [FORMAT_HTML] = "html", NULL};
    static const char *const kinds[] = {
        [FRAMES_ALL] = "all", [FRAMES_JAVA] = "java", [FRAMES_NATIVE] = "native", NULL};
    static const char *const whens[] = {"never", "always", "auto", NULL};
    struct options *options = state->input;
    struct render_options *render = &options->render;
    switch (key) {
    case 'f':
        render->format = (enum format)parse_choice(state, "--format", argument, formats);
        options->format_given = true;
        return 0;
    case KEY_FRAMES:
        render->filter.frames = (enum frame_filter)parse_choice(state, "--frames", argument, kinds);
        options->frames_given = true;
        return 0;
    case 't':
        VEC_PUSH(&render->filter.threads, argument);
        return 0;
    case 'n':
        render->filter.depth = (size_t)cli_positive(state, "--depth", argument);
        return 0;
    case KEY_COLOR:
        render->colour = (const bool[]){
            false, true, terminal_wants_colour()}[parse_choice(state, "--color", argument, whens)];
        return 0;
    case KEY_SIGNATURES:
        render->signatures = true;
        return 0;
    case KEY_FULL:
        render->full = true;
        return 0;
    case KEY_EXPLAIN:
        render->explain = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;
    switch (key) {
    case ARGP_KEY_ARG:
        VEC_PUSH(&options->cores, argument);
        return 0;
    case 'p':
        VEC_PUSH(&options->pids, cli_positive(state, "a pid", argument));
        return 0;
    case KEY_ALL:
        options->all = true;
        return 0;
    case KEY_PACK:
        options->pack = argument;
        return 0;
    case KEY_EXE:
        options->files.executable = argument;
        return 0;
    case KEY_SYSROOT:
        options->files.sysroot = options->native.sysroot = argument;
        return 0;
    case KEY_DEBUG_DIR:
        if (access(argument, F_OK) != 0)
            argp_error(state, "--debug-dir: there is no such folder; check the path");
        VEC_PUSH(&options->native.debug_dirs, argument);
        return 0;
    case KEY_DEBUGINFOD:
        options->native.debuginfod = true;
        return 0;
    case KEY_LINES:
        options->native.lines = true;
        return 0;
    case ARGP_KEY_END:
        finish(state, options);
        return 0;
    default:
        return parse_output_option(key, argument, state);
    }
}

void options_parse(struct options *options, int argc, char **argv)
{
    const struct argp parser = {.options = option_table,
                                .parser = parse_option,
                                .args_doc = "CORE...\n-p PID\n--all",
                                .doc = help};
    *options = (struct options){.render.colour = terminal_wants_colour()};
    argp_parse(&parser, argc, argv, 0, NULL, options);
}

void options_free(struct options *options)
{
    VEC_FREE(&options->cores);
    VEC_FREE(&options->pids);
    VEC_FREE(&options->render.filter.threads);
    VEC_FREE(&options->native.debug_dirs);
}
