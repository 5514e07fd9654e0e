#include "cli.h"

#include "base/text.h"
#include "base/write.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>

void cli_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    AUTO_FREE char *harmless = text_escape(text);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, harmless);
}

void cli_refuse(const struct argp_state *state, const char *subject, const char *wanted,
                const char *given)
{
    AUTO_FREE char *harmless = text_escape(given);
    argp_error(state, "%s must be %s, not '%s'", subject, wanted, harmless);
}

int32_t cli_positive(const struct argp_state *state, const char *subject, const char *given)
{
    char *end;
    const long long value = strtoll(given, &end, 10);
    if (*end || value < 1 || value > INT32_MAX)
        cli_refuse(state, subject, "a number above 0", given);
    return (int32_t)value;
}

char *cli_list(const char *const *choices)
{
    char *list = xstrdup(choices[0]);
    for (size_t i = 1; choices[i]; i++) {
        AUTO_FREE char *start = list;
        list = xasprintf("%s%s%s", start, choices[i + 1] ? ", " : " or ", choices[i]);
    }
    return list;
}

size_t cli_choice(const struct argp_state *state, const char *option, const char *given,
                  const char *const *choices)
{
    for (size_t i = 0; choices[i]; i++)
        if (strcmp(given, choices[i]) == 0)
            return i;
    AUTO_FREE char *wanted = cli_list(choices);
    cli_refuse(state, option, wanted, given);
    return 0;
}

static volatile sig_atomic_t status_after_bus_error;

static void leave_after_bus_error(int signal)
{
    static const char message[] =
        ": a library, debug file or sidecar was cut short while it was being read; try again\n";
    (void)signal;
    const char *name = program_invocation_short_name;
    write_all(STDERR_FILENO, (struct span){(const uint8_t *)name, strlen(name)});
    write_all(STDERR_FILENO, (struct span){(const uint8_t *)message, sizeof message - 1});
    _exit(status_after_bus_error);
}

void cli_handle_file_signals(int failure_status)
{
    status_after_bus_error = failure_status;
    sigaction(SIGBUS, &(struct sigaction){.sa_handler = leave_after_bus_error}, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

enum { BAR_WIDTH = 30, BAR_DELAY_NS = 500 * 1000 * 1000, BAR_INTERVAL_NS = 100 * 1000 * 1000 };

static void draw_bar(void *context, const char *stage, uint64_t done, uint64_t total)
{
    struct cli_bar *bar = context;
    if (monotonic_ns() < bar->next_time)
        return;
    bar->next_time = monotonic_ns() + BAR_INTERVAL_NS;
    bar->drawn = true;
    char filled[BAR_WIDTH + 1] = "";
    memset(filled, '#', done * BAR_WIDTH / total);
    fprintf(stderr, "\r%-11s [%-*s] %3" PRIu64 "%%", stage, BAR_WIDTH, filled, done * 100 / total);
}

const struct progress *cli_bar_open(struct cli_bar *bar)
{
    *bar = (struct cli_bar){{draw_bar, bar}, monotonic_ns() + BAR_DELAY_NS, false};
    return isatty(STDERR_FILENO) ? &bar->progress : NULL;
}

void cli_bar_erase(struct cli_bar *bar)
{
    if (bar->drawn)
        fputs("\r\033[K", stderr);
    bar->drawn = false;
}

void cli_raise_file_limit(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}
