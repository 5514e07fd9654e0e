/* snapcore: options, messages and exit status. */
#include "base/text.h"
#include "capture/capture.h"
#include "cli.h"
#include "ptrace/freeze.h"

#include <fcntl.h>
#include <sys/resource.h>

enum { EXIT_USAGE = 2 };
enum { KEY_STACKS = 256, KEY_STDOUT, KEY_MAX_PAUSE, KEY_TRACK_WRITES };
enum { BAR_WIDTH = 30, BAR_DELAY_NS = 500 * 1000 * 1000, BAR_INTERVAL_NS = 100 * 1000 * 1000 };

const char *argp_program_version = "snapcore " PACKAGE_VERSION;

static const struct argp_option option_table[] = {
    {"output", 'o', "PREFIX", 0, "Write PREFIX.PID instead of core.PID", 0},
    {"all", 'a', NULL, 0,
     "Ignore coredump_filter and MADV_DONTDUMP, and keep the data in a --stacks core", 0},
    {"stacks", KEY_STACKS, NULL, 0, "A small core: only what corestack's report needs", 0},
    {"compress", 'z', NULL, 0, "Write PREFIX.PID.zst, compressed after the pause", 0},
    {"stdout", KEY_STDOUT, NULL, 0, "Send core and sidecar to standard output, as a tar file", 0},
    {"max-pause", KEY_MAX_PAUSE, "MS", 0, "Never hold the process longer (default 10000)", 0},
    {"track-writes", KEY_TRACK_WRITES, NULL, 0,
     "A shorter pause for a large heap; one of the process's threads makes two system calls", 0},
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
};

static void check_arguments(const struct arguments *arguments, const struct argp_state *state)
{
    if (!arguments->pids.count)
        argp_error(state, "give the pid of a process");
    if (arguments->options.to_stdout && arguments->pids.count > 1)
        argp_error(state, "--stdout takes one pid");
    if (arguments->options.to_stdout && isatty(STDOUT_FILENO))
        argp_error(state, "standard output is a terminal; redirect it to a file, and give docker "
                          "exec or kubectl exec no -t");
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
    case 'h': /* These two are gcore's. */
        argp_state_help(state, stdout, ARGP_HELP_STD_HELP);
        return 0;
    case 'v':
        puts(argp_program_version);
        exit(EXIT_SUCCESS);
    case ARGP_KEY_ARG:
        VEC_PUSH(&arguments->pids, cli_positive(state, "a pid", value));
        return 0;
    case ARGP_KEY_END:
        check_arguments(arguments, state);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

struct bar {
    uint64_t next_time;
    bool drawn;
};

static void draw_bar(void *context, const char *stage, uint64_t done, uint64_t total)
{
    struct bar *bar = context;
    if (monotonic_ns() < bar->next_time)
        return;
    *bar = (struct bar){monotonic_ns() + BAR_INTERVAL_NS, true};
    char filled[BAR_WIDTH + 1] = "";
    memset(filled, '#', done * BAR_WIDTH / total);
    fprintf(stderr, "\r%-11s [%-*s] %3" PRIu64 "%%", stage, BAR_WIDTH, filled, done * 100 / total);
}

static void say_result(const struct capture_result *result, bool to_stdout)
{
    VEC_EACH (warning, &result->warnings)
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
    struct bar bar = {.next_time = monotonic_ns() + BAR_DELAY_NS};
    const struct progress progress = {draw_bar, &bar};
    options.progress = isatty(STDERR_FILENO) ? &progress : NULL;
    struct capture_result result;
    struct error error;
    const bool ok = capture_process(pid, &options, &result, &error);
    if (bar.drawn)
        fputs("\r\033[K", stderr);
    if (ok)
        say_result(&result, options.to_stdout);
    else
        cli_say("%s", error.text);
    capture_result_free(&result);
    return ok;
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
    struct rlimit files; /* One for each file that the target maps. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    /* If memory runs out after all, the kernel should kill us and not the target. */
    AUTO_CLOSE const int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    dprintf(score, "1000");
}

int main(int argc, char **argv)
{
    const struct argp parser = {
        .options = option_table, .parser = parse_option, .args_doc = "PID...", .doc = help_text};
    struct arguments arguments = {.options.prefix = "core"};
    argp_err_exit_status = EXIT_USAGE;
    argp_parse(&parser, argc, argv, 0, NULL, &arguments);
    prepare_process();
    bool ok = true;
    VEC_EACH (pid, &arguments.pids)
        ok &= capture_one(*pid, arguments.options);
    VEC_FREE(&arguments.pids);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
