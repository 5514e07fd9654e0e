/* Keeping the kernel's core whole for the handler that comes after us. */
#include "capture/crashed/crashed.h"

#include "base/write.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

void crash_stream_open(struct crash_stream *stream)
{
    *stream = (struct crash_stream){STDIN_FILENO, memfd_create("core's notes", MFD_CLOEXEC)};
}

/* False once the reader has gone, as one does that wants no more of the core. */
static bool relay(int from, int to)
{
    uint8_t chunk[64 * KIB];
    for (ssize_t got; (got = read(from, chunk, sizeof chunk)) > 0;)
        if (!write_all(to, (struct span){chunk, (size_t)got}))
            return false;
    return true;
}

/* Returns an errno. */
static int spawn(char *const *command, int input, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    sigset_t all; /* The signals that we ignore would stay ignored. */
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    const int failure = posix_spawn(child, command[0], &actions, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

bool crash_stream_pass_on(const struct crash_stream *stream, char *const *command,
                          struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_set(error, "cannot pass the core on to %s: %m", command[0]);
    pid_t child;
    const int failure = spawn(command, ends[0], &child);
    close(ends[0]);
    lseek(stream->head, 0, SEEK_SET);
    if (!failure && relay(stream->head, ends[1]))
        relay(stream->pipe, ends[1]);
    close(ends[1]);
    errno = failure;
    int status;
    if (failure || waitpid(child, &status, 0) != child)
        return error_set(error, "cannot pass the core on to %s: %m; check core_pattern",
                         command[0]);
    return status == 0 || error_set(error, "%s, which got the core next, failed with %s %d",
                                    command[0], WIFEXITED(status) ? "status" : "signal",
                                    WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
}
