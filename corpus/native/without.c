/* Runs a command as on a system that lacks something. Usage: without FEATURE COMMAND... */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The call fails if the masked argument has that value. */
static const struct feature {
    const char *name;
    unsigned call, argument, mask, value, error;
} features[] = {
    {"pagemap-scan", SYS_ioctl, 1, ~0U, _IOWR('f', 16, char[96]), ENOTTY},
    {"tmpfile", SYS_openat, 2, O_TMPFILE, O_TMPFILE, EOPNOTSUPP},
    {"tmpfile-flag", SYS_openat, 2, O_TMPFILE, O_TMPFILE, EISDIR},
    {"userfaultfd", SYS_userfaultfd, 0, 0, 0, EPERM},
    {"breakpoints", SYS_perf_event_open, 0, 0, 0, EPERM},
    {"ptrace", SYS_ptrace, 0, ~0U, PTRACE_SEIZE, EPERM},
};

static int deny(const struct feature *feature)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, feature->call, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                 offsetof(struct seccomp_data, args) + 8 * feature->argument),
        BPF_STMT(BPF_ALU | BPF_AND, feature->mask),
        BPF_JUMP(BPF_JMP | BPF_JEQ, feature->value, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | feature->error),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {sizeof code / sizeof *code, code};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 2 && i < sizeof features / sizeof *features; i++)
        if (strcmp(argv[1], features[i].name) == 0 && deny(&features[i]) == 0)
            execvp(argv[2], argv + 2);
    return 127;
}
