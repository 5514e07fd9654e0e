#include "capture/crashed/crashed.h"

#include "base/text.h"
#include "capture/crashed/disk_limit.h"
#include "capture/crashed/kernel_notes.h"
#include "live/live_process.h"
#include "proc/text.h"
#include "ptrace/alarm.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

/* A stacks-only capture is seldom a tenth of this. */
#define LARGE_STACKS (64 * MIB)

enum { MAX_OPEN_FILES = 1 << 20, NOBODY = 65534, STAT_START_TIME = 22, MAX_WARNINGS = 8 };

struct attempt {
    int32_t pid;
    const struct crash_stream *stream;
    const struct crash_options *crash;
    const struct capture_options *options;
    uint64_t deadline;
    uint64_t started_at; /* When the handler did, in clock ticks since the boot. */
    uint64_t room;
};

/* What the child leaves in shared memory. The handler only prints it. */
struct outcome {
    bool finished, written;
    uint64_t length, data_size;
    struct error error, warnings[MAX_WARNINGS];
};

static uint64_t start_time(int directory, const char *path)
{
    AUTO_FREE char *stat = proc_text_read(directory, "%s", path);
    return proc_text_stat_field(stat, STAT_START_TIME);
}

/* SIGKILL ends a dump at any time, and the pid is then free. The kernel starts a handler while the
 * process still has it, so one that took it over is younger than we are. A pidfd, which shows its
 * pid only until that is free, proves it outright. Both hold for all that was opened before. */
static bool check_identity(const struct attempt *attempt, const struct proc *proc,
                           struct error *error)
{
    const int pidfd = attempt->crash->pidfd;
    AUTO_FREE char *info = proc_text_read(AT_FDCWD, "/proc/self/fdinfo/%d", pidfd);
    const uint64_t started_at = start_time(proc->directory, "stat");
    if (pidfd >= 0 && !*proc_text_field(info, "Pid:"))
        return error_set(error, "descriptor %d is no pidfd; write --pidfd=%%F in core_pattern",
                         pidfd);
    if ((pidfd >= 0 && proc_text_number(info, "Pid:", 10) != (uint64_t)proc->pid) ||
        started_at > attempt->started_at)
        return error_set(error, "process %d is not the one that crashed: its pid was used again",
                         proc->pid);
    return proc_check_unchanged(proc, error);
}

/* Saves copying a large process up to the limit only to fail there. */
static bool check_size(const struct attempt *attempt, const char *status, struct error *error)
{
    const uint64_t resident =
        KIB * (proc_text_number(status, "RssAnon:", 10) + proc_text_number(status, "VmSwap:", 10));
    return attempt->options->stacks_only || resident <= attempt->room ||
           error_set(error, "it needs %s, and %s leaves %s", size_text(resident).text,
                     attempt->room == attempt->crash->max_size
                         ? "the process's limit on cores (ulimit -c)"
                         : "--max-disk, or the free space,",
                     size_text(attempt->room).text);
}

static bool give_up_privileges(struct error *error)
{
    const pid_t handler = getppid();
    if (geteuid() == 0 && (setgroups(0, NULL) != 0 || setresgid(NOBODY, NOBODY, NOBODY) != 0 ||
                           setresuid(NOBODY, NOBODY, NOBODY) != 0))
        return error_set(error, "cannot become the user nobody, to read the process: %m");
    /* Others who run as nobody must not trace us, and a crash of ours must not start a handler. */
    if (prctl(PR_SET_DUMPABLE, 0) != 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != handler)
        return error_set(error, "cannot give up our privileges: %m");
    return true;
}

/* Up to `give_up_privileges` this reads only text that the kernel has written. */
static bool prepare_target(const struct attempt *attempt, struct target *target,
                           struct error *error)
{
    const struct proc *proc = process_proc(target);
    AUTO_FREE char *status = proc_text_read(proc->directory, "task/%d/status", proc_live_tid(proc));
    if (!check_identity(attempt, proc, error) || !check_size(attempt, status, error) ||
        !give_up_privileges(error) ||
        !kernel_notes_apply(attempt->stream->pipe, attempt->stream->head, target, error))
        return false;
    close(attempt->stream->pipe);
    close(attempt->stream->head);
    close_pointee(&attempt->crash->pidfd);
    /* Small files may be written whole, so that a refusal can name the limit that they pass. */
    const uint64_t longest = MAX(attempt->room, LARGE_STACKS);
    struct rlimit size;
    getrlimit(RLIMIT_FSIZE, &size);
    size.rlim_max = size.rlim_cur = MIN(size.rlim_cur, longest);
    setrlimit(RLIMIT_FSIZE, &size);
    if (!proc_text_number(status, "CoreDumping:", 10) && *proc_text_field(status, "State:") != 'T')
        diagnostics_warn(&target->diagnostics,
                         "the process was neither dumping core nor stopped, so its memory may be "
                         "newer than its registers");
    process_discover_modules(target);
    return true;
}

static _Noreturn void run_child(const struct attempt *attempt, struct delivery *delivery,
                                struct outcome *outcome)
{
    struct capture_result result = {0};
    /* The kernel gives a handler 4096, which root may raise. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_max < MAX_OPEN_FILES)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){MAX_OPEN_FILES, MAX_OPEN_FILES});
    struct target *target = target_open_dying(attempt->pid, &outcome->error);
    if (target && prepare_target(attempt, target, &outcome->error)) {
        /* If the process is killed meanwhile, some of what was read of it is missing. */
        const struct proc probe = {.pid = attempt->pid,
                                   .memory = dup(process_proc(target)->memory)};
        outcome->written = delivery_fill(delivery, target, &result, &outcome->error) &&
                           proc_check_unchanged(&probe, &outcome->error);
    }
    outcome->length = result.length;
    outcome->data_size = result.data_size;
    for (size_t i = 0; i < MIN(result.diagnostics.warnings.count, MAX_WARNINGS); i++)
        error_set(&outcome->warnings[i], "%s", result.diagnostics.warnings.items[i]);
    outcome->finished = true;
    _exit(EXIT_SUCCESS);
}

/* `lifeline` is a pipe that only the child can write to. A child that is late may be stuck in a
 * file system of the process's choice, so it is not waited for. */
static bool await_child(pid_t child, int lifeline, uint64_t deadline)
{
    const uint64_t left_ms = (deadline - MIN(deadline, monotonic_ns())) / NS_PER_MS;
    const bool ended = poll(&(struct pollfd){.fd = lifeline}, 1, (int)left_ms) > 0;
    kill(child, SIGKILL);
    if (ended)
        waitpid(child, NULL, 0);
    return ended;
}

static bool take_outcome(const struct outcome *outcome, struct capture_result *result,
                         struct error *error)
{
    const int longest = sizeof error->text - 1;
    if (!outcome->finished)
        return error_set(error, "the capture ran out of memory, or crashed itself");
    if (!outcome->written)
        return error_set(error, "%.*s", longest, outcome->error.text);
    result->length = outcome->length;
    result->data_size = outcome->data_size;
    for (size_t i = 0; i < MAX_WARNINGS && outcome->warnings[i].text[0]; i++) {
        diagnostics_warn(&result->diagnostics, "%.*s", longest, outcome->warnings[i].text);
    }
    return true;
}

static bool fill_in_child(const struct attempt *attempt, struct delivery *delivery,
                          struct capture_result *result, struct error *error)
{
    int ends[2];
    struct outcome *outcome =
        mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (outcome == MAP_FAILED || pipe2(ends, O_CLOEXEC) != 0)
        return error_set(error, "cannot start the capture: %m");
    const pid_t child = fork();
    if (child == 0) {
        dup2(ends[0],
             STDERR_FILENO); /* That may be the kernel's log, which is not for it to write. */
        run_child(attempt, delivery, outcome);
    }
    bool ok = child > 0 || error_set(error, "cannot start the capture: %m");
    close(ends[1]);
    if (ok && !await_child(child, ends[0], attempt->deadline))
        ok = error_set(error, "it was not written by the deadline; raise --max-pause");
    ok = ok && take_outcome(outcome, result, error);
    close(ends[0]);
    munmap(outcome, sizeof *outcome);
    return ok;
}

static bool refuse_for_space(const struct attempt *attempt, struct error *error)
{
    return error_set(error,
                     "%s.* have reached the limit on disk; delete some, free other space, or "
                     "raise --max-disk",
                     attempt->options->prefix);
}

/* The room is reckoned again at the end, since another handler may have finished meanwhile. */
static bool check_room(const struct attempt *attempt, const struct delivery *delivery,
                       struct error *error)
{
    const uint64_t taken = delivery_space_taken(delivery);
    if (taken > attempt->crash->max_size)
        return error_set(
            error, "it needs %s, which the process's limit on cores (ulimit -c) does not allow",
            size_text(taken).text);
    return taken <= disk_limit_room(attempt->options->prefix, attempt->crash->max_disk, taken) ||
           refuse_for_space(attempt, error);
}

static bool try_capture(struct attempt attempt, struct capture_result *result, struct error *error)
{
    *result = (struct capture_result){0};
    struct delivery *delivery = delivery_open(attempt.pid, attempt.options, error);
    if (!delivery)
        return false;
    const uint64_t room = disk_limit_room(attempt.options->prefix, attempt.crash->max_disk, 0);
    attempt.room = MIN(room, attempt.crash->max_size);
    const bool ok = (room || refuse_for_space(&attempt, error)) &&
                    fill_in_child(&attempt, delivery, result, error) &&
                    check_room(&attempt, delivery, error) &&
                    delivery_commit(delivery, result, error);
    delivery_close(delivery);
    return ok;
}

bool capture_crashed(int32_t pid, const struct crash_stream *stream, struct capture_options options,
                     const struct crash_options *crash, struct capture_result *result,
                     struct error *error)
{
    *result = (struct capture_result){0};
    if (stream->head < 0)
        return error_set(error, "there is no memory to keep the core's notes in");
    if (crash->max_size < (uint64_t)getpagesize())
        return error_set(error, "its limit on cores (ulimit -c) allows none");
    const uint64_t began = monotonic_ns();
    const uint64_t allowed = (options.max_pause_ms ?: DEFAULT_CRASH_DEADLINE_MS) * NS_PER_MS;
    struct attempt attempt = {.pid = pid,
                              .stream = stream,
                              .crash = crash,
                              .options = &options,
                              .started_at = start_time(AT_FDCWD, "/proc/self/stat")};
    /* A full core leaves some of the time for the stacks. */
    attempt.deadline = began + (options.stacks_only ? allowed : allowed / 5 * 4);
    bool ok = try_capture(attempt, result, error);
    if (!ok && !options.stacks_only) {
        const struct error why = *error;
        capture_result_free(result);
        options.stacks_only = true;
        attempt.deadline = began + allowed;
        ok = try_capture(attempt, result, error);
        diagnostics_warn(&result->diagnostics, "only the stacks were kept, and no full core: %s",
                         why.text);
    }
    result->pause_ns = monotonic_ns() - began;
    return ok;
}
