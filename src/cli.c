#include "cli.h"

#include "base/text.h"

#include <signal.h>

void cli_say(const char *program, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    AUTO_FREE char *harmless = text_escape(text);
    fprintf(stderr, "%s: %s\n", program, harmless);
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

void cli_ignore_write_signals(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}
