/* Preloaded into snapcore, this kills it just after the Nth ptrace request that changes or resumes
 * a thread, where N is DIE_AFTER. Or it runs the command RUN, once RUN_AFTER of them were made, and
 * before a request for thread RUN_FOR if that is set. The command ON_SEIZE runs each time that
 * thread SEIZED is seized. */
#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/ptrace.h>

long ptrace(enum __ptrace_request request, ...)
{
    static int changes, runs;
    va_list arguments;
    va_start(arguments, request);
    const pid_t tid = va_arg(arguments, pid_t);
    void *address = va_arg(arguments, void *), *data = va_arg(arguments, void *);
    va_end(arguments);
    __typeof__(ptrace) *real = dlsym(RTLD_NEXT, "ptrace");
    const char *command = getenv("RUN"), *only = getenv("RUN_FOR");
    if (command && changes == atoi(getenv("RUN_AFTER") ?: "0") && (!only || atoi(only) == tid) &&
        !runs++)
        (void)!system(command);
    const char *on_seize = getenv("ON_SEIZE");
    if (on_seize && request == PTRACE_SEIZE && tid == atoi(getenv("SEIZED") ?: "0"))
        (void)!system(on_seize);
    const long result = real(request, tid, address, data);
    changes += request == PTRACE_SETREGS || request == PTRACE_SETSIGMASK ||
               request == PTRACE_SYSCALL || request == PTRACE_CONT;
    if (changes == atoi(getenv("DIE_AFTER") ?: "-1"))
        raise(SIGKILL);
    return result;
}
