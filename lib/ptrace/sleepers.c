#include "ptrace/sleepers.h"

#include "proc/text.h"
#include "ptrace/alarm.h"
#include "ptrace/lost_registers.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/resource.h>

/* An open file costs the kernel about 5 KiB, and a tripwire about as much. */
enum { MAX_OPEN_FILES = 16384, MAX_WIRES = 2048 };
enum { MAX_LINE = 256 };

/* Threads that run are watched before the pause, to see whether they sleep in transfers. */
#define WATCH_NAP (NS_PER_MS / 10)
#define WATCH_TIME (20 * NS_PER_MS)
#define WATCH_CPU_TIME (4 * NS_PER_MS)
/* One that has used this much CPU without a sleep or a return is taken to be in its own code. */
#define TRANSFER_CPU_TIME (10 * NS_PER_MS)
/* A thread whose writes are this large is waited for even if it was never seen in one. Loggers and
 * web servers, with their buffers of 8 KiB, stay below it, and are stopped where they run. */
#define BULK_WRITE (32 * KIB)

static size_t read_process(void *proc, uint64_t address, void *out, size_t size)
{
    return proc_read(proc, address, out, size);
}

static int open_thread_file(const struct proc *proc, int32_t tid, const char *name)
{
    char path[48];
    snprintf(path, sizeof path, "task/%d/%s", tid, name);
    return openat(proc->directory, path, O_RDONLY | O_CLOEXEC);
}

/* Reads through `kept`, unless that is negative. The text is empty on failure. */
static void read_thread_file(const struct proc *proc, int32_t tid, const char *name, int kept,
                             char text[MAX_LINE])
{
    AUTO_CLOSE const int opened = kept < 0 ? open_thread_file(proc, tid, name) : -1;
    const ssize_t size = pread(MAX(kept, opened), text, MAX_LINE - 1, 0);
    text[MAX(size, 0)] = '\0';
}

/* The file holds "running", "-1 SP PC" or "NUMBER ARGUMENT... SP PC". False unless it sleeps. */
static bool read_call(const struct proc *proc, const struct sleeper *sleeper,
                      struct blocked_call *out)
{
    char text[MAX_LINE], *next;
    read_thread_file(proc, sleeper->tid, "syscall", sleeper->call_file, text);
    *out = (struct blocked_call){.number = strtoll(text, &next, 10)};
    if (next == text)
        return false;
    const uint64_t mask = UINT64_MAX >> (64 - 8 * proc->arch->word_size);
    for (size_t i = 0; out->number >= 0 && i < CALL_ARGUMENTS; i++)
        out->arguments[i] = strtoull(next, &next, 16) & mask;
    out->sp = strtoull(next, &next, 16);
    out->pc = strtoull(next, &next, 16);
    return true;
}

static bool same_call(const struct blocked_call *a, const struct blocked_call *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static struct run_counts read_counts(const struct proc *proc, const struct sleeper *sleeper)
{
    char text[MAX_LINE];
    read_thread_file(proc, sleeper->tid, "schedstat", sleeper->counts_file, text);
    const char *last = strrchr(text, ' ');
    return last ? (struct run_counts){strtoull(text, NULL, 10), strtoull(last, NULL, 10)}
                : (struct run_counts){0};
}

static uint64_t count_sleeps(const struct proc *proc, int32_t tid)
{
    AUTO_FREE char *status = proc_text_read(proc->directory, "task/%d/status", tid);
    return proc_text_number(status, "voluntary_ctxt_switches:", 10);
}

/* Over the thread's life, in bytes; 0 if unknown. The kernel does not count `send`. */
static uint64_t average_write(const struct proc *proc, int32_t tid)
{
    AUTO_FREE char *io = proc_text_read(proc->directory, "task/%d/io", tid);
    return proc_text_number(io, "wchar:", 10) / MAX(proc_text_number(io, "syscw:", 10), 1);
}

/* Whether its writes are large, or it lives in the kernel, as one that sends does. */
static bool moves_much_data(const struct proc *proc, int32_t tid)
{
    enum { STAT_USER_TIME = 14, STAT_SYSTEM_TIME };
    AUTO_FREE char *stat = proc_text_read(proc->directory, "task/%d/stat", tid);
    return proc_text_stat_field(stat, STAT_SYSTEM_TIME) >
               proc_text_stat_field(stat, STAT_USER_TIME) ||
           average_write(proc, tid) > PIPE_BUF;
}

/* The kernel counts each read, write and sendfile as it ends. 0 for other calls, or if unknown. */
static uint64_t read_finished_io(const struct proc *proc, const struct sleeper *sleeper)
{
    const char *name = arch_call_name(proc->arch, sleeper->call.number);
    if (!name || !(strstr(name, "write") || strstr(name, "read") || strstr(name, "sendfile")))
        return 0;
    AUTO_FREE char *text = proc_text_read(proc->directory, "task/%d/io", sleeper->tid);
    return text ? 1 + proc_text_number(text, "syscr:", 10) + proc_text_number(text, "syscw:", 10)
                : 0;
}

static enum stop_effect find_effect(const struct proc *proc, const struct sleeper *sleeper)
{
    const struct memory memory = {read_process, (void *)proc, proc->arch->word_size};
    const struct blocked_call *call = &sleeper->call;
    const enum stop_effect effect = arch_stop_effect(proc->arch, &memory, call);
    if (effect != STOP_CUTS_WRITE && effect != STOP_CUTS_READ)
        return effect;
    /* The link's own text is used, since stat could hang on the file system that the call does. */
    char path[48], file[16] = "";
    snprintf(path, sizeof path, "task/%d/fd/%d", sleeper->tid, (int)call->arguments[0]);
    const bool named = readlinkat(proc->directory, path, file, sizeof file - 1) > 0;
    if (effect == STOP_CUTS_READ)
        return starts_with(file, "/dev/pts/") || starts_with(file, "/dev/tty")
                   ? STOP_FAILS_TIMED_WAIT
                   : STOP_UNNOTICED;
    /* A short write to a pipe is all or nothing. */
    const char *name = arch_call_name(proc->arch, call->number);
    if (starts_with(file, "pipe:") && strcmp(name, "write") == 0 && call->arguments[2] <= PIPE_BUF)
        return STOP_UNNOTICED;
    if (!named || file[0] != '/')
        return STOP_CUTS_TRANSFER;
    /* A path may be a FIFO or a device. A write to a disk sleeps where no stop disturbs it. */
    AUTO_FREE char *status = proc_text_read(proc->directory, "task/%d/status", sleeper->tid);
    return *proc_text_field(status, "State:") == 'D' ? STOP_UNNOTICED : STOP_CUTS_TRANSFER;
}

static void look(const struct proc *proc, struct sleeper *sleeper)
{
    struct blocked_call call;
    sleeper->asleep = read_call(proc, sleeper, &call);
    if (!sleeper->asleep || same_call(&call, &sleeper->call))
        return;
    sleeper->call = call;
    sleeper->effect = find_effect(proc, sleeper);
    sleeper->transfers |= sleeper->effect == STOP_CUTS_TRANSFER;
}

/* Each line is like "[<0>] futex_wait+0x9c/0x120". Only root may read them. */
static char *read_kernel_stack(const struct proc *proc, int32_t tid)
{
    return proc_text_read(proc->directory, "task/%d/stack", tid);
}

/* A thread that waits for a CPU counts as running, but its kernel stack can be read. */
static bool is_preempted_in_transfer(const struct proc *proc, int32_t tid)
{
    static const char *const FUNCTIONS[] = {"pipe_write", "sock_write_iter", "sys_send",
                                            "tty_write",  "sendfile",        "splice"};
    AUTO_FREE char *stack = read_kernel_stack(proc, tid);
    for (size_t i = 0; stack && i < ARRAY_SIZE(FUNCTIONS); i++)
        if (strstr(stack, FUNCTIONS[i]))
            return true;
    return false;
}

/* Looks at the thread, and keeps its kernel stack if it has not run between the two. */
static void look_with_kernel_stack(const struct proc *proc, struct sleeper *sleeper,
                                   struct arena *arena)
{
    sleeper->counts = read_counts(proc, sleeper);
    look(proc, sleeper);
    if (sleeper->asleep && sleeper->effect == STOP_UNNOTICED)
        sleeper->resting_runs = sleeper->counts.runs;
    AUTO_FREE char *text = sleeper->asleep ? read_kernel_stack(proc, sleeper->tid) : NULL;
    if (!text || read_counts(proc, sleeper).runs != sleeper->counts.runs)
        return;
    AUTO_VEC string_list frames = {0};
    char *rest = text;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        const char *name = strchr(line, ' ');
        if (name && !starts_with(name, " 0x"))
            VEC_PUSH(&frames, arena_string(arena, name + 1, strcspn(name + 1, "+")));
    }
    if (frames.count)
        sleeper->kernel_frames = arena_copy(arena, frames.items, frames.count * sizeof(char *));
    sleeper->kernel_frame_count = frames.count;
    sleeper->kernel_call = sleeper->call;
}

static void lay_wire(struct sleepers *sleepers, struct sleeper *sleeper)
{
    if (sleeper->wire.pc == sleeper->call.pc)
        return;
    /* The last ones are kept for transfers, which have no other remedy. */
    const size_t reserve = sleeper->effect == STOP_CUTS_TRANSFER ? 0 : MAX_WIRES / 16;
    sleepers->spare_wires += sleeper->wire.fd >= 0;
    sleeper->armed = false;
    tripwire_remove(&sleeper->wire);
    if (sleepers->spare_wires > reserve)
        sleepers->spare_wires -=
            tripwire_lay(&sleeper->wire, sleepers->proc, sleeper->tid, sleeper->call.pc);
}

static void find_lost_registers(const struct proc *proc, struct sleeper *sleeper,
                                const struct thread *stopped)
{
    if (!sleeper->thread_pointer)
        sleeper->thread_pointer =
            lost_thread_pointer(proc, sleeper->tid, sleeper->call.sp, stopped);
    /* A pc and an sp are not enough to tell callers apart, so the thread must not have run. */
    const uint64_t runs = read_counts(proc, sleeper).runs;
    if (!same_call(&sleeper->fp_call, &sleeper->call) || runs != sleeper->fp_runs || !runs)
        sleeper->fp = lost_frame_pointer(proc, &sleeper->call);
    sleeper->fp_call = sleeper->call;
    sleeper->fp_runs = runs;
}

/* Does ahead of the pause what leaving this thread asleep would take. */
static void get_ready(struct sleepers *sleepers, struct sleeper *sleeper)
{
    if (!sleeper->asleep || sleeper->effect == STOP_UNNOTICED)
        return;
    lay_wire(sleepers, sleeper);
    if (sleeper->wire.fd >= 0 || sleeper->effect == STOP_CUTS_TRANSFER)
        find_lost_registers(sleepers->proc, sleeper, NULL);
}

struct sleeper *sleepers_find(struct sleepers *sleepers, int32_t tid)
{
    struct sleeper *sleeper = addrmap_find(&sleepers->by_tid, (uint64_t)tid);
    if (sleeper)
        return sleeper;
    sleeper = addrmap_add(&sleepers->by_tid, (uint64_t)tid, sizeof *sleeper);
    *sleeper =
        (struct sleeper){.tid = tid, .call_file = -1, .counts_file = -1, .wire = NO_TRIPWIRE};
    VEC_PUSH(&sleepers->all, sleeper);
    return sleeper;
}

/* Returns whether there is more to learn. */
static bool watch(struct sleepers *sleepers, struct sleeper *sleeper, bool is_last_time)
{
    const struct proc *proc = sleepers->proc;
    look(proc, sleeper);
    get_ready(sleepers, sleeper);
    if (sleeper->asleep)
        return false;
    const uint64_t used = read_counts(proc, sleeper).cpu_ns - sleeper->counts.cpu_ns;
    if (used < WATCH_CPU_TIME && !is_last_time)
        return true;
    /* With a fast peer its sleeps are too short to be seen, and it may also have had no CPU. */
    sleeper->transfers |= (!used || count_sleeps(proc, sleeper->tid) != sleeper->sleeps) &&
                          moves_much_data(proc, sleeper->tid);
    return false;
}

static void watch_running(struct sleepers *sleepers)
{
    AUTO_VEC VEC(struct sleeper *) watched = {0};
    VEC_EACH (sleeper, &sleepers->all) {
        if ((*sleeper)->asleep)
            continue;
        (*sleeper)->sleeps = count_sleeps(sleepers->proc, (*sleeper)->tid);
        VEC_PUSH(&watched, *sleeper);
    }
    for (const uint64_t end = monotonic_ns() + WATCH_TIME; watched.count;) {
        nanosleep(&(struct timespec){.tv_nsec = WATCH_NAP}, NULL);
        const bool is_last_time = monotonic_ns() >= end;
        size_t kept = 0;
        for (size_t i = 0; i < watched.count; i++)
            if (watch(sleepers, watched.items[i], is_last_time))
                watched.items[kept++] = watched.items[i];
        watched.count = kept;
    }
}

/* A quarter of the descriptors that we may have is left for everything else. */
static void budget_descriptors(struct sleepers *sleepers)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    sleepers->spare_files = MIN(limit.rlim_cur / 8 * 5, MAX_OPEN_FILES);
    sleepers->spare_wires = MIN(limit.rlim_cur / 8, MAX_WIRES);
}

/* In the pause most threads need only their counts, so those of the threads to come go first. */
static void keep_files_open(struct sleepers *sleepers, struct sleeper *sleeper, size_t to_come)
{
    if (sleepers->spare_files) {
        sleepers->spare_files--;
        sleeper->counts_file = open_thread_file(sleepers->proc, sleeper->tid, "schedstat");
    }
    if (sleepers->spare_files > to_come) {
        sleepers->spare_files--;
        sleeper->call_file = open_thread_file(sleepers->proc, sleeper->tid, "syscall");
    }
}

void sleepers_prepare(struct sleepers *sleepers, const struct proc *proc, struct arena *arena)
{
    *sleepers = (struct sleepers){.proc = proc};
    budget_descriptors(sleepers);
    AUTO_VEC pid_list tids = {0};
    proc_list_tids(proc, &tids);
    VEC_EACH (tid, &tids) {
        struct sleeper *sleeper = sleepers_find(sleepers, *tid);
        keep_files_open(sleepers, sleeper, tids.count - sleepers->all.count);
        look_with_kernel_stack(proc, sleeper, arena);
        get_ready(sleepers, sleeper);
    }
    watch_running(sleepers);
}

void sleepers_free(struct sleepers *sleepers)
{
    VEC_EACH (sleeper, &sleepers->all) {
        close_pointee(&(*sleeper)->call_file);
        close_pointee(&(*sleeper)->counts_file);
        tripwire_remove(&(*sleeper)->wire);
    }
    VEC_FREE(&sleepers->all);
    addrmap_free(&sleepers->by_tid);
}

/* Only a tracee that has stopped answers a request. */
static bool is_stopped(int32_t tid)
{
    unsigned long message;
    return ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message) == 0;
}

/* Whether a running thread may be in a transfer, and so is worth waiting for. */
static bool may_be_transferring(const struct proc *proc, struct sleeper *sleeper)
{
    sleeper->transfers = sleeper->transfers || average_write(proc, sleeper->tid) >= BULK_WRITE ||
                         is_preempted_in_transfer(proc, sleeper->tid);
    if (!sleeper->transfers)
        return false;
    const uint64_t cpu_ns = read_counts(proc, sleeper).cpu_ns;
    const uint64_t sleeps = count_sleeps(proc, sleeper->tid);
    if (!sleeper->awaited || sleeps != sleeper->sleeps)
        sleeper->counts.cpu_ns = cpu_ns;
    sleeper->awaited = true;
    sleeper->sleeps = sleeps;
    return cpu_ns - sleeper->counts.cpu_ns < TRANSFER_CPU_TIME;
}

/* A wait can be mended, so it is left only where that puts the instant at no risk. */
static bool should_leave(const struct arch *arch, const struct sleeper *sleeper)
{
    return sleeper->effect == STOP_CUTS_TRANSFER || (sleeper->armed && sleeper->wire.stops) ||
           (sleeper->effect == STOP_FAILS_WAIT && !arch_can_restart_calls(arch));
}

/* The counts are much cheaper to read than the call, for which the kernel locks the thread. */
bool sleeper_rests(const struct sleepers *sleepers, struct sleeper *sleeper)
{
    if (sleeper->resting_runs && read_counts(sleepers->proc, sleeper).runs != sleeper->resting_runs)
        sleeper->resting_runs = 0;
    return sleeper->resting_runs != 0;
}

enum stop_advice sleeper_advise(struct sleepers *sleepers, struct sleeper *sleeper, bool patient)
{
    const struct proc *proc = sleepers->proc;
    if (sleeper_rests(sleepers, sleeper))
        return ADVICE_INTERRUPT;
    if (!sleeper->armed)
        sleeper->armed = tripwire_arm(&sleeper->wire);
    look(proc, sleeper);
    if (!sleeper->asleep && patient) {
        const bool is_worth_waiting = may_be_transferring(proc, sleeper);
        look(proc, sleeper); /* That took a while, in which it may have gone to sleep. */
        if (!sleeper->asleep && is_worth_waiting)
            return ADVICE_ASK_AGAIN;
    }
    if (!sleeper->asleep || sleeper->effect == STOP_UNNOTICED || is_stopped(sleeper->tid))
        return ADVICE_INTERRUPT;
    lay_wire(sleepers, sleeper);
    if (!sleeper->armed)
        sleeper->armed = tripwire_arm(&sleeper->wire);
    if (!should_leave(proc->arch, sleeper))
        return ADVICE_INTERRUPT;
    /* The proof must begin before the look that the registers come from. */
    sleeper->trips = tripwire_trips(&sleeper->wire);
    if (!sleeper->armed) {
        sleeper->counts.runs = read_counts(proc, sleeper).runs;
        sleeper->finished_io = read_finished_io(proc, sleeper);
    }
    const struct blocked_call seen = sleeper->call;
    look(proc, sleeper);
    if (patient && (!sleeper->asleep || !same_call(&seen, &sleeper->call)))
        return ADVICE_ASK_AGAIN;
    sleeper->call = seen;
    sleeper->left = true;
    return ADVICE_LEAVE;
}

void sleeper_describe(const struct sleepers *sleepers, struct sleeper *sleeper,
                      const struct thread *stopped, struct arena *arena, struct thread *thread)
{
    find_lost_registers(sleepers->proc, sleeper, stopped);
    arch_set_sleeper(sleepers->proc->arch, &sleeper->call, sleeper->fp, sleeper->thread_pointer,
                     arena, thread);
}

bool sleeper_may_restart(const struct sleeper *sleeper)
{
    return !sleeper->asleep || sleeper->effect != STOP_FAILS_TIMED_WAIT;
}

void sleeper_add_kernel_stack(const struct sleepers *sleepers, const struct sleeper *sleeper,
                              struct thread *thread)
{
    /* One that would not stop has been in the kernel ever since the last look. */
    if (!sleeper->asleep || !same_call(&sleeper->call, &sleeper->kernel_call) ||
        (!thread->no_registers && !arch_is_in_call(sleepers->proc->arch, thread, &sleeper->call)))
        return;
    thread->kernel_frames = sleeper->kernel_frames;
    thread->kernel_frame_count = sleeper->kernel_frame_count;
}

/* Whether it has run none of its own code since it was left. */
static bool has_stayed(const struct proc *proc, const struct sleeper *sleeper)
{
    struct blocked_call now;
    if (sleeper->armed) {
        const uint64_t trips = tripwire_trips(&sleeper->wire) - sleeper->trips;
        /* The signal may still be on its way, as the thread waits for a CPU. */
        return !trips || (trips == 1 && sleeper->wire.stops &&
                          (!read_call(proc, sleeper, &now) ||
                           (is_stopped(sleeper->tid) && now.pc == sleeper->call.pc)));
    }
    const uint64_t runs = read_counts(proc, sleeper).runs;
    return (runs && runs == sleeper->counts.runs) ||
           (sleeper->finished_io && read_finished_io(proc, sleeper) == sleeper->finished_io);
}

bool sleepers_may_escape(const struct sleepers *sleepers)
{
    VEC_EACH (sleeper, &sleepers->all)
        if ((*sleeper)->left && !((*sleeper)->armed && (*sleeper)->wire.stops))
            return true;
    return false;
}

bool sleepers_confirm(struct sleepers *sleepers)
{
    bool all_stayed = true;
    VEC_EACH (each, &sleepers->all) {
        struct sleeper *sleeper = *each;
        struct blocked_call now;
        if (!sleeper->left || has_stayed(sleepers->proc, sleeper))
            continue;
        const bool elsewhere = read_call(sleepers->proc, sleeper, &now) &&
                               (now.sp != sleeper->call.sp || now.pc != sleeper->call.pc);
        sleeper->outcome = elsewhere ? RAN_OFF : RAN_AND_CAME_BACK;
        all_stayed = false;
    }
    return all_stayed;
}

bool sleeper_recall(struct sleeper *sleeper)
{
    if (sleeper->outcome == STAYED)
        return false;
    sleeper->outcome = STAYED;
    sleeper->left = sleeper->awaited = false;
    return true;
}

void sleepers_report(struct sleepers *sleepers, thread_list *threads)
{
    VEC_EACH (thread, threads) {
        const struct sleeper *sleeper = sleepers_find(sleepers, thread->host_tid);
        if (sleeper->outcome == STAYED)
            continue;
        thread->ran_in_pause = true;
        thread->kernel_frame_count = 0;
        if (sleeper->outcome == RAN_OFF)
            thread->no_registers = "it left its system call during the pause";
    }
}
