#include "base/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>

enum { MICROSECONDS = 1000000, BYTES_OF_A_PROCESS = MIB };

struct sandbox {
    enum sandbox_state state;
    pid_t pid;
    int socket;
    struct allowance earned, used, *shared;
    uint64_t answered; /* In bytes, which count as its memory since the asker keeps them. */
    byte_buffer answer;
};

/* Comes before the bytes of a question, with the limits, and of an answer, with what is used. */
struct envelope {
    struct allowance amounts;
    uint64_t size;
};

static bool send_message(int socket, struct allowance amounts, struct span bytes)
{
    struct envelope envelope = {amounts, bytes.size};
    struct iovec parts[] = {{&envelope, sizeof envelope}, {(void *)bytes.data, bytes.size}};
    return sendmsg(socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts)},
                   MSG_NOSIGNAL) == (ssize_t)(sizeof envelope + bytes.size);
}

static bool receive(int socket, void *out, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t got = read(socket, (uint8_t *)out + done, size - done);
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        done += (size_t)MAX(got, 0);
    }
    return true;
}

static bool receive_message(int socket, struct allowance *amounts, byte_buffer *bytes)
{
    struct envelope envelope;
    if (!receive(socket, &envelope, sizeof envelope) || envelope.size > 16 * MIB)
        return false;
    *amounts = envelope.amounts;
    VEC_RESERVE(bytes, envelope.size + 1);
    bytes->count = envelope.size;
    return receive(socket, bytes->items, bytes->count);
}

static uint64_t microseconds_of(const struct rusage *usage)
{
    return (uint64_t)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * MICROSECONDS +
           (uint64_t)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec);
}

static uint64_t address_space_size(int statm)
{
    char text[32] = "";
    if (pread(statm, text, sizeof text - 1, 0) <= 0)
        return 0;
    return (uint64_t)strtoull(text, NULL, 10) * (uint64_t)getpagesize();
}

static uint64_t excess(uint64_t amount, uint64_t over)
{
    return amount > over ? amount - over : 0;
}

static void set_limit(__rlimit_resource_t resource, uint64_t value)
{
    struct rlimit limit;
    getrlimit(resource, &limit);
    limit.rlim_cur = MIN(value, limit.rlim_max);
    setrlimit(resource, &limit);
}

void sandbox_allow_files(bool allowed)
{
    set_limit(RLIMIT_NOFILE, allowed ? RLIM_INFINITY : 0);
}

void sandbox_give_up(void)
{
    _exit(SANDBOX_FAULTED);
}

/* Both xmalloc and libdw call `exit` when there is no memory. That must not flush our output. */
static void leave_out_of_memory(void)
{
    _exit(SANDBOX_OUT_OF_MEMORY);
}

static _Noreturn void serve(int socket, sandbox_work *work, void *context)
{
    const int statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    const uint64_t inherited = address_space_size(statm);
    prctl(PR_SET_DUMPABLE, 0);
    if (socket != STDERR_FILENO && statm != STDERR_FILENO)
        close(STDERR_FILENO);
    atexit(leave_out_of_memory);
    signal(SIGBUS, SIG_DFL);
    signal(SIGPROF, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    sandbox_allow_files(false);
    byte_buffer question = {0}, answer = {0};
    for (struct allowance left; receive_message(socket, &left, &question); answer.count = 0) {
#ifndef __SANITIZE_ADDRESS__ /* Its allocator reports a refusal as a bug. */
        if (inherited)
            set_limit(RLIMIT_AS, inherited + left.bytes);
#endif
        const struct timeval time = {(time_t)(left.microseconds / MICROSECONDS),
                                     (suseconds_t)(left.microseconds % MICROSECONDS) | 1};
        setitimer(ITIMER_PROF, &(struct itimerval){.it_value = time}, NULL);
        errno = 0;
        work(context, (struct span){question.items, question.count}, &answer);
        /* Elsewhere libdw takes a lack of memory for a lack of data, and answers in part. */
        const bool was_refused = errno == ENOMEM;
        struct rusage usage;
        getrusage(RUSAGE_SELF, &usage);
        const struct allowance used = {excess(address_space_size(statm), inherited),
                                       microseconds_of(&usage)};
        if (was_refused || used.bytes > left.bytes)
            leave_out_of_memory();
        if (!send_message(socket, used, (struct span){answer.items, answer.count}))
            break;
    }
    sandbox_give_up();
}

struct sandbox *sandbox_open(sandbox_work *work, void *context, struct allowance earned,
                             struct allowance *shared)
{
    struct sandbox *sandbox = xmalloc(sizeof *sandbox);
    *sandbox = (struct sandbox){SANDBOX_NOT_STARTED, .earned = earned, .shared = shared};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return sandbox;
    sandbox->socket = ends[0];
    sandbox->pid = fork();
    if (sandbox->pid == 0) {
        close(ends[0]);
        serve(ends[1], work, context);
    }
    close(ends[1]);
    if (sandbox->pid < 0)
        close(ends[0]);
    else
        sandbox->state = SANDBOX_READY;
    return sandbox;
}

static void record_use(struct sandbox *sandbox, struct allowance used)
{
    const struct allowance before = sandbox->used, earned = sandbox->earned;
    struct allowance *shared = sandbox->shared;
    sandbox->used = used;
    if (!shared)
        return;
    shared->bytes = excess(shared->bytes + excess(before.bytes, earned.bytes),
                           excess(used.bytes, earned.bytes));
    shared->microseconds =
        excess(shared->microseconds + excess(before.microseconds, earned.microseconds),
               excess(used.microseconds, earned.microseconds));
}

/* Its memory goes back to the others; its time does not. */
static void end_child(struct sandbox *sandbox)
{
    int status = 0;
    struct rusage usage = {0};
    shutdown(sandbox->socket, SHUT_RDWR); /* Later children hold this end too. */
    close(sandbox->socket);
    while (wait4(sandbox->pid, &status, 0, &usage) < 0 && errno == EINTR)
        continue;
    record_use(sandbox, (struct allowance){sandbox->answered, MAX(microseconds_of(&usage),
                                                                  sandbox->used.microseconds)});
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGPROF)
        sandbox->state = SANDBOX_OUT_OF_TIME;
    else if (WIFEXITED(status) && WEXITSTATUS(status) == SANDBOX_OUT_OF_MEMORY)
        sandbox->state = SANDBOX_OUT_OF_MEMORY;
    else
        sandbox->state = SANDBOX_FAULTED;
}

static uint64_t limit_of(uint64_t earned, uint64_t used, uint64_t shared)
{
    return earned + (shared + excess(used, earned)) / 2;
}

struct span sandbox_ask(struct sandbox *sandbox, struct span question)
{
    if (sandbox->state != SANDBOX_READY)
        return (struct span){NULL, 0};
    const struct allowance earned = sandbox->earned, before = sandbox->used;
    const struct allowance shared = sandbox->shared ? *sandbox->shared : (struct allowance){0};
    const uint64_t bytes = limit_of(earned.bytes, sandbox->shared ? before.bytes : 0, shared.bytes);
    const uint64_t time = limit_of(earned.microseconds, sandbox->shared ? before.microseconds : 0,
                                   shared.microseconds);
    const struct allowance left = {excess(bytes, sandbox->answered),
                                   excess(time, before.microseconds)};
    struct allowance used;
    if (left.bytes < BYTES_OF_A_PROCESS || !left.microseconds) {
        end_child(sandbox);
        sandbox->state = left.microseconds ? SANDBOX_OUT_OF_MEMORY : SANDBOX_OUT_OF_TIME;
    } else if (send_message(sandbox->socket, left, question) &&
               receive_message(sandbox->socket, &used, &sandbox->answer)) {
        sandbox->answered += sandbox->answer.count;
        used.bytes += sandbox->answered + BYTES_OF_A_PROCESS;
        record_use(sandbox, used);
        return (struct span){sandbox->answer.items, sandbox->answer.count};
    } else {
        end_child(sandbox);
        /* The timer counts clock ticks, and so can be ahead of the time that is reported. */
        if (sandbox->state == SANDBOX_OUT_OF_TIME)
            record_use(sandbox, (struct allowance){sandbox->answered, time});
    }
    return (struct span){NULL, 0};
}

enum sandbox_state sandbox_state(const struct sandbox *sandbox)
{
    return sandbox->state;
}

void sandbox_close(struct sandbox *sandbox)
{
    if (!sandbox)
        return;
    if (sandbox->state == SANDBOX_READY)
        end_child(sandbox);
    VEC_FREE(&sandbox->answer);
    free(sandbox);
}
