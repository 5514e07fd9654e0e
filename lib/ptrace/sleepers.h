/* Decides which threads can be stopped without their noticing, and holds the others where they are.
 *
 * A ptrace stop wakes a sleeping thread as a signal does: a write that is half done returns a short
 * count, and epoll_wait fails with EINTR. Such a thread is left asleep. /proc gives its sp, its pc
 * and the call's arguments, and a tripwire stops it if the call ends during the pause. Where there
 * can be no tripwire, the kernel's counters tell afterwards whether the call has ended. */
#pragma once

#include "arch/calls.h"
#include "base/addrmap.h"
#include "ptrace/tripwire.h"

/* What the scheduler has counted for a thread; zeros on a kernel that does not count. */
struct run_counts {
    uint64_t cpu_ns, runs;
};

/* What we know of one thread, which may also be running. */
struct sleeper {
    int32_t tid;
    /* Its /proc files `syscall` and `schedstat`, kept open for speed; or negative. */
    int call_file, counts_file;
    uint64_t resting_runs;    /* How often it had run when it lay in a harmless sleep; or 0. */
    struct blocked_call call; /* Its sleep when it was last seen in one. */
    enum stop_effect effect;  /* On that call; the kinds that depend on a file are resolved. */
    bool asleep;              /* At the last look. */
    bool transfers;           /* It has been seen in a transfer, so it may be in one as it runs. */
    bool awaited, armed, left;
    struct tripwire wire;
    uint64_t fp, thread_pointer;
    struct blocked_call fp_call; /* The sleep that `fp` was worked out for. */
    uint64_t fp_runs;            /* How often the thread had run by then. */
    struct blocked_call kernel_call;
    const char *const *kernel_frames; /* Of `kernel_call`. */
    size_t kernel_frame_count;
    struct run_counts counts; /* When we began to wait for it, or left it. */
    uint64_t sleeps; /* Its voluntary context switches, while we watch it or wait for it. */
    uint64_t finished_io, trips; /* Its reads and writes, and its wire's count, as we left it. */
    enum { STAYED, RAN_AND_CAME_BACK, RAN_OFF } outcome;
};

struct sleepers {
    const struct proc *proc;
    struct addrmap by_tid;
    VEC(struct sleeper *) all;
    size_t spare_files, spare_wires;
};

/* Studies the running process, which can take some milliseconds. Kernel stacks go in `arena`. */
void sleepers_prepare(struct sleepers *sleepers, const struct proc *proc, struct arena *arena);
/* Call it after the pause: it takes a while. */
void sleepers_free(struct sleepers *sleepers);
/* Makes an entry for a thread that is new. It lives as long as `sleepers`. */
struct sleeper *sleepers_find(struct sleepers *sleepers, int32_t tid);

/* Whether it has not run since it was seen in a sleep that a stop does not disturb. */
bool sleeper_rests(const struct sleepers *sleepers, struct sleeper *sleeper);

enum stop_advice {
    ADVICE_INTERRUPT, /* At once, before it can enter another call. */
    ADVICE_LEAVE,
    ADVICE_ASK_AGAIN, /* It may be in the middle of a transfer, and will soon sleep or stop. */
};

/* For a thread that has been seized. Unless `patient`, the advice is final. */
enum stop_advice sleeper_advise(struct sleepers *sleepers, struct sleeper *sleeper, bool patient);
/* Gives a thread that is left its registers, in `arena`. `stopped` is any thread that has all of
 * its own, or NULL. */
void sleeper_describe(const struct sleepers *sleepers, struct sleeper *sleeper,
                      const struct thread *stopped, struct arena *arena, struct thread *thread);
/* Whether an EINTR in the stopped thread should be undone: not if that would make a timer late. */
bool sleeper_may_restart(const struct sleeper *sleeper);
/* Gives the thread its kernel stack, if it is still in the sleep that this was read in. */
void sleeper_add_kernel_stack(const struct sleepers *sleepers, const struct sleeper *sleeper,
                              struct thread *thread);

/* Whether a thread was left with nothing to stop it if its call ends. */
bool sleepers_may_escape(const struct sleepers *sleepers);
/* For the tracer, once memory is copied: false if one of those that were left may have run. */
bool sleepers_confirm(struct sleepers *sleepers);
/* If it has run, forgets that it was left, so that it can be advised on again. */
bool sleeper_recall(struct sleeper *sleeper);
/* Marks the threads that have. */
void sleepers_report(struct sleepers *sleepers, thread_list *threads);
