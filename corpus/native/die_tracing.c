/* Preloaded into snapcore, this kills it just after the Nth ptrace request that changes or resumes
 * a thread, where N is DIE_AFTER. */
#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/ptrace.h>

long ptrace(enum __ptrace_request request, ...)
{
    static int changes;
    va_list arguments;
    va_start(arguments, request);
    const pid_t tid = va_arg(arguments, pid_t);
    void *address = va_arg(arguments, void *), *data = va_arg(arguments, void *);
    va_end(arguments);
    __typeof__(ptrace) *real = dlsym(RTLD_NEXT, "ptrace");
    const long result = real(request, tid, address, data);
    changes +=
        request == PTRACE_SETREGS || request == PTRACE_SETSIGMASK || request == PTRACE_SYSCALL;
    if (changes == atoi(getenv("DIE_AFTER") ?: "0"))
        raise(SIGKILL);
    return result;
}
