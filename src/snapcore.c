/* snapcore: options, messages and exit status. */
#include "base/text.h"
#include "capture/capture.h"
#include "capture/pause/pause.h"
#include "cli.h"
#include "crash_handler.h"
#include "io/output_file.h"
#include "live/observe.h"
#include "ptrace/freeze.h"
#include "series.h"

#include <fcntl.h>

enum { EXIT_USAGE = 2 };
enum {
    KEY_STACKS = 256,
    KEY_STDOUT,
    KEY_MAX_PAUSE,
    KEY_MAX_WAIT,
    KEY_NO_WATCH,
    KEY_COUNT,
    KEY_INTERVAL,
    KEY_CRASHED,
    KEY_PIDFD,
    KEY_CORE_LIMIT,
    KEY_MAX_DISK,
    KEY_TRACK_WRITES
};

const char *argp_program_version = "snapcore " PACKAGE_VERSION;

static const struct argp_option option_table[] = {
    {"output", 'o', "PREFIX", 0,
     "Write PREFIX.PID instead of core.PID; for FOLDER/, FOLDER/core.PID", 0},
    {"all", 'a', NULL, 0,
     "Ignore coredump_filter and MADV_DONTDUMP, and keep the data in a --stacks core", 0},
    {"stacks", KEY_STACKS, NULL, 0, "A small core: only what corestack's report needs", 0},
    {"compress", 'z', NULL, 0, "Write PREFIX.PID.zst, compressed as it is copied", 0},
    {"stdout", KEY_STDOUT, NULL, 0, "Send core and sidecar to standard output, as a tar file", 0},
    {"count", KEY_COUNT, "N", 0, "Take N captures, PREFIX.PID.1 and so on, for corestack compare",
     0},
    {"interval", KEY_INTERVAL, "SECONDS", 0, "Between them (default 1); alone, it means --count 3",
     0},
    {"max-pause", KEY_MAX_PAUSE, "MS", 0, "Never hold the process longer (default 10000)", 0},
    {"no-watch", KEY_NO_WATCH, NULL, 0, NO_WATCH_HELP, 0},
    {"max-wait", KEY_MAX_WAIT, "MS", 0,
     "Let a full collection end first, if it takes no longer (default 10000)", 0},
    {"track-writes", KEY_TRACK_WRITES, NULL, 0,
     "A shorter pause for a large heap; one of the process's threads makes two system calls", 0},
    {NULL, 0, NULL, 0, "As the handler in core_pattern:", 0},
    {"crashed", KEY_CRASHED, NULL, 0,
     "The kernel holds PID, and its core is on standard input; COMMAND gets that next. "
     "The pause may then last 60000 ms",
     0},
    {"pidfd", KEY_PIDFD, "%F", 0, "A descriptor of the process, where the kernel gives one", 0},
    {"core-limit", KEY_CORE_LIMIT, "%c", 0, "Keep to the process's own limit, ulimit -c", 0},
    {"max-disk", KEY_MAX_DISK, "MIB", 0,
     "For all of PREFIX.* together (default a tenth of the disk)", 0},
    {NULL, 'h', NULL, OPTION_HIDDEN, NULL, 0},
    {NULL, 'v', NULL, OPTION_HIDDEN, NULL, 0},
    {0},
};

static const char help_text[] =
    "Write a core of a running process, and a sidecar for corestack, with a brief pause.\v"
    "Examples:\n"
    "  snapcore 1234                    core.1234 and core.1234.meta\n"
    "  snapcore -z -o /dumps/app 1234   /dumps/app.1234.zst and its sidecar\n"
    "  kubectl exec POD -- snapcore --stacks --stdout 1 > dump\n\n"
    "Exit status: 0 every core was written, 1 one was not, 2 bad usage.";

struct arguments {
    struct capture_options options;
    pid_list pids;
    struct series series;
    bool crashed, has_crash_option;
    struct crash_options crash;
    char **next_handler; /* The rest of the arguments, or NULL. */
};

static void check_arguments(const struct arguments *arguments, const struct argp_state *state)
{
    if (!arguments->pids.count)
        argp_error(state, "give the pid of a process");
    if (arguments->has_crash_option && !arguments->crashed)
        argp_error(state, "--pidfd, --core-limit and --max-disk need --crashed");
    if (arguments->crashed && (arguments->options.to_stdout || arguments->options.track_writes))
        argp_error(state, "--crashed goes with neither --stdout nor --track-writes");
    if (arguments->crashed && arguments->series.count)
        argp_error(state, "--crashed takes one capture, so it has no --count or --interval");
    if (arguments->next_handler && *arguments->next_handler[0] != '/')
        argp_error(state, "--crashed takes one pid, and then the whole path of the next handler");
    if (arguments->options.to_stdout && arguments->pids.count > 1)
        argp_error(state, "--stdout takes one pid");
    if (arguments->options.to_stdout && isatty(STDOUT_FILENO))
        argp_error(state, "standard output is a terminal; redirect it to a file, and give docker "
                          "exec or kubectl exec no -t");
}

static error_t parse_crash_option(int key, const char *value, const struct argp_state *state)
{
    struct arguments *arguments = state->input;
    char *end;
    switch (key) {
    case KEY_PIDFD: /* An old kernel puts nothing for %F. */
        arguments->crash.pidfd = *value ? cli_positive(state, "--pidfd", value) : -1;
        break;
    case KEY_CORE_LIMIT:
        arguments->crash.max_size = strtoull(value, &end, 10);
        if (*end || end == value)
            cli_refuse(state, "--core-limit", "a number of bytes", value);
        break;
    case KEY_MAX_DISK:
        arguments->crash.max_disk = (uint64_t)cli_positive(state, "--max-disk", value) * MIB;
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    arguments->has_crash_option = true;
    return 0;
}

// NOLINTNEXTLINE(readability-non-const-parameter): argp fixes the type.
static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    struct capture_options *options = &arguments->options;
    switch (key) {
    case 'o':
        options->prefix = value;
        return 0;
    case 'a':
        options->everything = true;
        return 0;
    case 'z':
        options->compress = true;
        return 0;
    case KEY_STACKS:
        options->stacks_only = true;
        return 0;
    case KEY_STDOUT:
        options->to_stdout = true;
        return 0;
    case KEY_TRACK_WRITES:
        options->track_writes = true;
        return 0;
    case KEY_MAX_PAUSE:
        options->max_pause_ms = (uint32_t)cli_positive(state, "--max-pause", value);
        return 0;
    case KEY_MAX_WAIT:
        options->max_wait_ms =
            strcmp(value, "0") == 0 ? NO_WAIT : cli_positive(state, "--max-wait", value);
        return 0;
    case KEY_NO_WATCH:
        options->watch_ms = NO_WATCH;
        return 0;
    case KEY_COUNT:
        series_set_count(&arguments->series, state, value);
        return 0;
    case KEY_INTERVAL:
        series_set_interval(&arguments->series, state, value);
        return 0;
    case KEY_CRASHED:
        arguments->crashed = true;
        return 0;
    case 'h': /* These two are gcore's. */
        argp_state_help(state, stdout, ARGP_HELP_STD_HELP);
        return 0;
    case 'v':
        puts(argp_program_version);
        exit(EXIT_SUCCESS);
    case ARGP_KEY_ARG:
        if (arguments->crashed && arguments->pids.count) {
            arguments->next_handler = state->argv + state->next - 1;
            state->next = state->argc;
        } else {
            VEC_PUSH(&arguments->pids, cli_positive(state, "a pid", value));
        }
        return 0;
    case ARGP_KEY_END:
        check_arguments(arguments, state);
        return 0;
    default:
        return parse_crash_option(key, value, state);
    }
}

/* A prefix that can only be a folder would give a hidden file. The caller frees the result. */
static char *choose_prefix(const struct arguments *arguments)
{
    const char *given = arguments->options.prefix;
    if (!given)
        return xstrdup(arguments->crashed ? crash_handler_default_prefix("core") : "core");
    const char *name = lbasename(given);
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return xasprintf("%s/core", given);
    return xasprintf("%s%s", given, *name ? "" : "core");
}

static void say_result(const struct capture_result *result, bool to_stdout)
{
    VEC_EACH (warning, &result->diagnostics.warnings)
        cli_say("warning: %s", *warning);
    char length[64] = "";
    if (result->data_size < result->length)
        snprintf(length, sizeof length, " (sparse, %s long)", size_text(result->length).text);
    cli_say("wrote %s%s, %s%s, paused %.1f ms", result->name,
            to_stdout ? " to standard output" : "", size_text(result->data_size).text, length,
            (double)result->pause_ns / 1e6);
}

static bool capture_one(int32_t pid, struct capture_options options)
{
    struct cli_bar bar;
    options.progress = cli_bar_open(&bar);
    struct capture_result result;
    struct error error;
    const bool ok = capture_process(pid, &options, &result, &error);
    cli_bar_erase(&bar);
    if (ok)
        say_result(&result, options.to_stdout);
    else
        cli_say("%s", error.text);
    capture_result_free(&result);
    return ok;
}

/* A process whose capture fails is left alone from then on: it is gone, or the disk is full. */
static bool capture_all(struct arguments *arguments)
{
    pid_list *pids = &arguments->pids;
    struct capture_options options = arguments->options;
    const size_t wanted = pids->count;
    const uint32_t count = arguments->series.count;
    if (arguments->series.interval_ns && arguments->series.interval_ns < NS_PER_SECOND)
        options.watch_ms = NO_WATCH; /* It would not keep the pace. */
    for (uint32_t number = 1; number <= MAX(count, 1) && pids->count; number++) {
        options.number = count ? number : 0;
        options.more_follow = number < count;
        series_wait(&arguments->series);
        size_t kept = 0;
        VEC_EACH (pid, pids)
            if (capture_one(*pid, options))
                pids->items[kept++] = *pid;
        pids->count = kept;
    }
    return pids->count == wanted;
}

static void prepare_process(void)
{
    /* Otherwise a core could get the number of a closed stderr, and our messages with it. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/", O_PATH);
    cli_handle_file_signals(EXIT_FAILURE);
    cli_handle_lack_of_memory(
        EXIT_FAILURE,
        "the process was not harmed; raise the limit (ulimit -v), or free some memory");
    cli_raise_file_limit(); /* One for each file that the target maps. */
    /* If memory runs out after all, the kernel should kill us and not the target. */
    AUTO_CLOSE const int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    dprintf(score, "1000");
}

int main(int argc, char **argv)
{
    const struct argp parser = {.options = option_table,
                                .parser = parse_option,
                                .args_doc = "PID...\n--crashed PID [-- COMMAND...]",
                                .doc = help_text};
    struct arguments arguments = {.crash = {.pidfd = -1, .max_size = UINT64_MAX}};
    crash_handler_open_log(argv);
    argp_err_exit_status = EXIT_USAGE;
    argp_parse(&parser, argc, argv, 0, NULL, &arguments);
    prepare_process();
    if (arguments.options.to_stdout)
        output_make_private(STDOUT_FILENO);
    AUTO_FREE char *prefix = choose_prefix(&arguments);
    arguments.options.prefix = prefix;
    bool ok = true;
    if (arguments.crashed)
        ok = crash_handler_run(arguments.pids.items[0], &arguments.options, &arguments.crash,
                               arguments.next_handler, say_result);
    else
        ok = capture_all(&arguments);
    VEC_FREE(&arguments.pids);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
