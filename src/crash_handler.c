#include "crash_handler.h"

#include "cli.h"
#include "proc/text.h"

#include <fcntl.h>
#include <sys/stat.h>

#define DEFAULT_FOLDER "/var/lib/snapcore"

void crash_handler_open_log(char *const *arguments)
{
    while (*arguments && strcmp(*arguments, "--crashed") != 0)
        arguments++;
    if (!*arguments || fcntl(STDERR_FILENO, F_GETFD) >= 0)
        return;
    const int log = open("/dev/kmsg", O_WRONLY);
    if (log >= 0 && log != STDERR_FILENO) {
        dup2(log, STDERR_FILENO);
        close(log);
    }
    setlinebuf(stderr); /* Each write is one record. */
}

const char *crash_handler_default_prefix(const char *usual)
{
    AUTO_FREE char *current = get_current_dir_name();
    if (!current || strcmp(current, "/") != 0)
        return usual;
    mkdir(DEFAULT_FOLDER, S_IRWXU);
    return DEFAULT_FOLDER "/core";
}

bool crash_handler_run(int32_t pid, const struct capture_options *options,
                       const struct crash_options *crash, char *const *next,
                       void (*say_result)(const struct capture_result *, bool to_stdout))
{
    AUTO_FREE char *name = proc_text_read(AT_FDCWD, "/proc/%d/comm", pid);
    struct crash_stream stream;
    struct capture_result result;
    struct error error;
    crash_stream_open(&stream);
    bool ok = capture_crashed(pid, &stream, *options, crash, &result, &error);
    /* In a log nothing else says what a line is about. */
    cli_say("process %d (%.*s) crashed%s%s", pid, name ? (int)strcspn(name, "\n") : 1, name ?: "?",
            ok ? "" : ", and was not captured: ", ok ? "" : error.text);
    if (ok)
        say_result(&result, false);
    capture_result_free(&result);
    if (next && !crash_stream_pass_on(&stream, next, &error)) {
        cli_say("%s", error.text);
        ok = false;
    }
    return ok;
}
