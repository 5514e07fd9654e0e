#include "proc/refusal.h"

#include "proc/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/stat.h>

#define GRANT                                                                                      \
    "add CAP_SYS_PTRACE (docker: --cap-add SYS_PTRACE), which a container gives only to root"

enum { YAMA_DESCENDANTS = 1, YAMA_NOBODY = 3 };

/* The real, effective and saved ids must all be ours. */
static bool same_ids(const struct refusal_evidence *evidence, const char *key)
{
    const uint64_t own = proc_text_number(evidence->own_status, key, 10);
    const char *next = proc_text_field(evidence->target_status, key);
    for (int i = 0; i < 3; i++) {
        char *end;
        if (strtoull(next, &end, 10) != own)
            return false;
        next = end;
    }
    return true;
}

static bool explain_unprivileged(int32_t pid, const struct refusal_evidence *evidence,
                                 uint64_t yama, struct error *error)
{
    const char *own = evidence->own_status, *target = evidence->target_status;
    const bool is_root = proc_text_number(own, "Uid:", 10) == 0;
    if (!same_ids(evidence, "Uid:") || !same_ids(evidence, "Gid:"))
        return error_set(error,
                         "no permission: process %d belongs to another user (uid %" PRIu64
                         ", gid %" PRIu64 ")%s",
                         pid, proc_text_number(target, "Uid:", 10),
                         proc_text_number(target, "Gid:", 10),
                         is_root ? " and this root lacks a capability; run as that user, or " GRANT
                                 : "; run as that user, or as root with sudo");
    if (proc_text_number(target, "CapPrm:", 16) & ~proc_text_number(own, "CapPrm:", 16))
        return error_set(error, "no permission: process %d holds a capability that we lack; " GRANT,
                         pid);
    if (evidence->undumpable)
        return error_set(error,
                         "no permission: process %d is not dumpable (it changed its user, or "
                         "asked for that); run as root, or " GRANT,
                         pid);
    if (yama >= YAMA_DESCENDANTS)
        return error_set(error,
                         "no permission: Yama forbids tracing process %d (kernel.yama.ptrace_scope "
                         "is %" PRIu64 "); run as root, or " GRANT,
                         pid, yama);
    return true;
}

bool refusal_explain(int32_t pid, const struct refusal_evidence *evidence, struct error *error)
{
    if (evidence->hidden)
        return error_set(error,
                         "no permission: /proc is mounted with hidepid, and hides process %d; run "
                         "as its user, or as root with sudo",
                         pid);
    if (!evidence->target_status)
        return error_set(error,
                         "no such process: %d; check the pid with ps (a container has pids of its "
                         "own)",
                         pid);
    const uint64_t tracer = proc_text_number(evidence->tracer_status, "Tgid:", 10);
    const char *name = proc_text_field(evidence->tracer_status, "Name:");
    if (tracer)
        return error_set(error,
                         "process %d is already traced by pid %" PRIu64
                         " (%.*s); detach that tracer, or wait for it to end",
                         pid, tracer, (int)strcspn(name, "\n"), name);
    const uint64_t yama = proc_text_number(evidence->yama_scope, "", 10);
    if (yama >= YAMA_NOBODY)
        return error_set(
            error,
            "no permission: Yama forbids all tracing until the next boot "
            "(kernel.yama.ptrace_scope is 3); only a kernel core of process %d is left",
            pid);
    const bool capable =
        proc_text_number(evidence->own_status, "CapEff:", 16) >> CAP_SYS_PTRACE & 1;
    if (!capable && !explain_unprivileged(pid, evidence, yama, error))
        return false;
    if (proc_text_number(evidence->own_status, "Seccomp:", 10))
        return error_set(error,
                         "no permission to trace process %d: our seccomp filter may forbid ptrace; "
                         "run from the host, or " GRANT,
                         pid);
    return error_set(error,
                     "no permission to trace process %d: it is outside our user namespace, has a "
                     "tracer that we cannot see, or SELinux or AppArmor forbids it; run as root "
                     "on the host",
                     pid);
}

bool proc_explain_refusal(int32_t pid, int32_t tid, struct error *error)
{
    AUTO_FREE char *own = proc_text_read(AT_FDCWD, "/proc/self/status");
    AUTO_FREE char *target = proc_text_read(AT_FDCWD, "/proc/%d/status", tid);
    AUTO_FREE char *tracer = proc_text_read(AT_FDCWD, "/proc/%" PRIu64 "/status",
                                            proc_text_number(target, "TracerPid:", 10));
    AUTO_FREE char *yama = proc_text_read(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope");
    AUTO_FREE char *memory = xasprintf("/proc/%d/mem", tid);
    struct stat status;
    const struct refusal_evidence evidence = {
        .own_status = own,
        .target_status = target,
        .tracer_status = tracer,
        .yama_scope = yama,
        .hidden = !target && (kill(tid, 0) == 0 || errno == EPERM),
        .undumpable =
            stat(memory, &status) == 0 && status.st_uid != proc_text_number(target, "Uid:", 10),
    };
    return refusal_explain(pid, &evidence, error);
}
