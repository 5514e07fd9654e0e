/* Preloaded into snapcore --track-writes, this holds it between its copying and its pause. At the
 * first PTRACE_SEIZE after a PTRACE_SYSCALL it creates the file $HOLD, and waits for its removal.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <unistd.h>

long ptrace(enum __ptrace_request request, ...)
{
    static bool borrowed, held;
    va_list arguments;
    va_start(arguments, request);
    const pid_t tid = va_arg(arguments, pid_t);
    void *address = va_arg(arguments, void *), *data = va_arg(arguments, void *);
    va_end(arguments);
    const char *name = getenv("HOLD");
    if (name && request == PTRACE_SEIZE && borrowed && !held) {
        held = true;
        close(creat(name, 0600));
        while (access(name, F_OK) == 0)
            usleep(2000);
    }
    borrowed |= request == PTRACE_SYSCALL;
    __typeof__(ptrace) *real = dlsym(RTLD_NEXT, "ptrace");
    return real(request, tid, address, data);
}
