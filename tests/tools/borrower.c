/* Has any process make a userfaultfd, as --track-writes has a JVM do, and then closes it. A small
 * program can check its own registers afterwards, which a JVM cannot. Usage: borrower PID */
#include "live/live_process.h"
#include "ptrace/remote_userfaultfd.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    struct error error;
    struct target *target = target_open_process(atoi(argv[argc - 1]), &error);
    uint64_t pause_ns = 0;
    AUTO_CLOSE const int fd =
        target ? remote_userfaultfd_create(process_proc(target), &target->mappings, 0, &pause_ns,
                                           &error)
               : -1;
    if (fd < 0)
        puts(error.text);
    if (target)
        target_close(target);
    return fd < 0;
}
