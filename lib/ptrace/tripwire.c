#include "ptrace/tripwire.h"

#include "proc/text.h"

#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

/* One that does nothing by default, and that the thread neither handles nor blocks; or 0. */
static int choose_signal(const struct proc *proc, int32_t tid)
{
    static const int IGNORED[] = {SIGURG, SIGWINCH, SIGCHLD};
    AUTO_FREE char *status = proc_text_read(proc->directory, "task/%d/status", tid);
    const uint64_t taken =
        proc_text_number(status, "SigBlk:", 16) | proc_text_number(status, "SigCgt:", 16);
    for (size_t i = 0; status && i < ARRAY_SIZE(IGNORED); i++)
        if (!(taken >> (IGNORED[i] - 1) & 1))
            return IGNORED[i];
    return 0;
}

bool tripwire_lay(struct tripwire *wire, const struct proc *proc, int32_t tid, uint64_t pc)
{
    tripwire_remove(wire);
    struct perf_event_attr breakpoint = {
        .type = PERF_TYPE_BREAKPOINT,
        .size = sizeof breakpoint,
        .bp_type = HW_BREAKPOINT_X,
        .bp_addr = pc,
        .bp_len = proc->arch->id == ARCH_AARCH64 ? HW_BREAKPOINT_LEN_4 : sizeof(long),
        .sample_period = 1,
        .disabled = true,
        .exclude_kernel = true,
        .exclude_hv = true,
    };
    wire->pc = pc;
    wire->fd = (int)syscall(SYS_perf_event_open, &breakpoint, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (wire->fd < 0)
        return false;
    const int signal = choose_signal(proc, tid);
    wire->stops = signal && fcntl(wire->fd, F_SETSIG, signal) == 0 &&
                  fcntl(wire->fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) == 0 &&
                  fcntl(wire->fd, F_SETFL, O_ASYNC) == 0;
    return true;
}

bool tripwire_arm(const struct tripwire *wire)
{
    return wire->fd >= 0 && ioctl(wire->fd, PERF_EVENT_IOC_ENABLE, 0) == 0;
}

uint64_t tripwire_trips(const struct tripwire *wire)
{
    uint64_t trips;
    return wire->fd >= 0 && read(wire->fd, &trips, sizeof trips) == sizeof trips ? trips : 0;
}

void tripwire_remove(struct tripwire *wire)
{
    close_pointee(&wire->fd);
    *wire = NO_TRIPWIRE;
}
