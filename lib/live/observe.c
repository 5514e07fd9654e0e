#include "live/observe.h"

#include "live/live_process.h"
#include "proc/sockets.h"
#include "proc/text.h"

enum { STAT_USER_TIME = 14, STAT_SYSTEM_TIME, STAT_START_TIME = 22 };
enum { MAX_WATCHED = 256 };

#define WATCH_NAP (10 * NS_PER_MS)
/* A thread is watched until it has used this much CPU, and only if it has used as much before. */
#define WATCH_CPU (250 * NS_PER_MS)

static uint64_t boot_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static uint64_t ns_of_ticks(uint64_t ticks)
{
    return ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

/* Sets the first four counters. Those of a thread that has ended stay as they were. */
static void read_cpu(const struct proc *proc, const struct thread *thread, uint64_t start_ticks,
                     struct cpu_counters *out)
{
    AUTO_FREE char *counts = proc_text_read(proc->directory, "task/%d/schedstat", thread->host_tid);
    char *rest = NULL;
    const uint64_t exact = counts ? strtoull(counts, &rest, 10) : 0, now = boot_ns();
    out->age_ns = now - MIN(now, ns_of_ticks(start_ticks));
    if (exact) {
        out->cpu_ns = exact;
        out->queued_ns = strtoull(rest, &rest, 10);
        out->runs = strtoull(rest, NULL, 10);
        return;
    }
    /* A kernel without CONFIG_SCHED_INFO counts only in ticks. */
    AUTO_FREE char *stat = proc_text_read(proc->directory, "task/%d/stat", thread->host_tid);
    if (stat)
        out->cpu_ns = ns_of_ticks(proc_text_stat_field(stat, STAT_USER_TIME) +
                                  proc_text_stat_field(stat, STAT_SYSTEM_TIME));
}

static bool is_running(const struct target *target, const struct thread *thread)
{
    return !thread->no_registers && !thread->futex_address &&
           !arch_in_system_call(target->arch, &target->memory, thread);
}

/* Makes the list anew, for the threads that the target has now. */
static void read_times(struct target *target)
{
    const struct proc *proc = process_proc(target);
    struct process_activity earlier = {.threads = target->activity.threads};
    memset(&target->activity.threads, 0, sizeof target->activity.threads);
    VEC_EACH (thread, &target->threads) {
        const struct thread_activity *before = activity_find_thread(&earlier, thread->tid);
        AUTO_FREE char *stat =
            before ? NULL : proc_text_read(proc->directory, "task/%d/stat", thread->host_tid);
        if (!before && !(stat && *stat))
            continue;
        struct thread_activity now =
            before ? *before
                   : (struct thread_activity){.tid = (uint32_t)thread->tid,
                                              .has_age = true,
                                              .start_ticks =
                                                  proc_text_stat_field(stat, STAT_START_TIME)};
        read_cpu(proc, thread, now.start_ticks, &now.total);
        if (target->activity.recorded) {
            const struct cpu_use use = cpu_use_between(&(before ?: &now)->total, &now.total, 0);
            now.was_busy =
                is_running(target, thread) ||
                (use.cpu_ns >= NS_PER_MS && use.cpu_ns + use.queued_ns >= use.span_ns / 4);
        }
        VEC_PUSH(&target->activity.threads, now);
    }
    VEC_SORT(&target->activity.threads, compare_u64_items);
    activity_free(&earlier);
}

void observe_before_pause(struct target *target)
{
    const struct proc *proc = process_proc(target);
    AUTO_FREE char *stat = proc_text_read(proc->directory, "task/%d/stat", proc->pid);
    target->activity.start_ticks = proc_text_stat_field(stat, STAT_START_TIME);
    target->activity.boot_ns = boot_ns();
    read_times(target);
}

/* Sockets */

/* The file holds "NUMBER ARGUMENT... SP PC" while the thread sleeps in a call. */
static bool still_sleeps(const struct target *target, const struct thread *thread)
{
    AUTO_FREE char *now =
        proc_text_read(process_proc(target)->directory, "task/%d/syscall", thread->host_tid);
    AUTO_FREE char *sp = xasprintf(" 0x%" PRIx64 " 0x", thread->registers.values[target->arch->sp]);
    return now && strstr(now, sp);
}

static void find_sockets(struct target *target)
{
    const struct proc *proc = process_proc(target);
    address_list fds = {0};
    bool has_pollers = false;
    VEC_EACH (thread, &target->threads) {
        struct thread_activity *activity = activity_find_thread(&target->activity, thread->tid);
        if (!activity)
            continue;
        activity->socket_action = proc_awaited_descriptor(proc, thread, &activity->socket_fd);
        if (activity->socket_action)
            VEC_PUSH(&fds, (uint64_t)activity->socket_fd);
        has_pollers |= is_poller_name(thread->name);
    }
    if (has_pollers)
        proc_list_one_shot_fds(proc, &fds);
    proc_read_sockets(proc, &fds, &target->activity);
    VEC_FREE(&fds);

    /* The descriptor may have been closed and used again since the pause. It has not if the socket
     * has been quiet for longer than that, or the thread is where it was. */
    const uint64_t elapsed_ms = (boot_ns() - target->activity.boot_ns) / NS_PER_MS;
    VEC_EACH (thread, &target->threads) {
        struct thread_activity *activity = activity_find_thread(&target->activity, thread->tid);
        if (!activity || !activity->socket_action)
            continue;
        const struct socket_facts *socket =
            activity_find_socket(&target->activity, activity->socket_fd);
        if (!socket || !((socket->has_times && socket->received_ms > elapsed_ms) ||
                         still_sleeps(target, thread)))
            activity->socket_action = SOCKET_UNUSED;
    }
}

void observe_after_pause(struct target *target, uint64_t pause_ns)
{
    if (process_is_dying(target))
        return;
    target->activity.recorded = true;
    target->activity.boot_ns = boot_ns() - pause_ns;
    read_times(target);
    find_sockets(target);
}

/* Busy threads */

static uint64_t read_sleeps(const struct proc *proc, const struct thread *thread)
{
    AUTO_FREE char *status =
        thread ? proc_text_read(proc->directory, "task/%d/status", thread->host_tid) : NULL;
    return proc_text_number(status, "voluntary_ctxt_switches:", 10);
}

static struct cpu_counters read_counters(const struct proc *proc, const struct thread *thread,
                                         const struct thread_activity *activity,
                                         uint64_t safepoint_sleeps)
{
    AUTO_FREE char *io = proc_text_read(proc->directory, "task/%d/io", thread->host_tid);
    struct cpu_counters now = activity->total;
    now.sleeps = read_sleeps(proc, thread);
    now.calls = proc_text_number(io, "syscr:", 10) + proc_text_number(io, "syscw:", 10);
    now.bytes_read = proc_text_number(io, "rchar:", 10);
    now.bytes = now.bytes_read + proc_text_number(io, "wchar:", 10);
    now.safepoint_sleeps = safepoint_sleeps;
    read_cpu(proc, thread, activity->start_ticks, &now);
    return now;
}

/* Whether watching for up to `limit_ns` in all could still change the verdict. */
static bool is_undecided(const struct cpu_use *use, uint64_t limit_ns)
{
    enum { MAX_SLEEPS = 3, MIN_SHARE = 25 /* A 25th of a core. */ };
    const bool rests = use->span_ns >= 10 * WATCH_NAP && use->cpu_ns < use->span_ns / MIN_SHARE;
    return use->span_ns < limit_ns && use->cpu_ns < WATCH_CPU && use->sleeps < MAX_SLEEPS && !rests;
}

/* A busy compiler or collector is no finding, so it is not worth the wait. */
static bool works_for_jvm(const struct thread *thread)
{
    static const char *const NAMES[] = {"C1 Compiler", "C2 Compiler", "JVMCI",
                                        "GC Thread#",  "G1 ",         "ZWorker",
                                        "Shenandoah",  "VM Thread",   NULL};
    return starts_with_any(thread->name, NAMES);
}

/* One that has burnt CPU for most of its life needs no watching. */
static bool has_always_burnt(struct thread_activity *activity)
{
    const struct cpu_use life = cpu_use_between(&(struct cpu_counters){0}, &activity->total, 1);
    const bool burnt =
        cpu_use_is_burning(&life) && life.cpu_ns + life.queued_ns >= life.span_ns / 4 * 3;
    if (burnt)
        activity->recent = life;
    return burnt;
}

void observe_busy_threads(struct target *target, int32_t limit_ms)
{
    const struct proc *proc = process_proc(target);
    if (!target->activity.recorded)
        return;
    const struct thread *vm_thread = NULL;
    VEC_EACH (thread, &target->threads)
        if (thread->name && strcmp(thread->name, "VM Thread") == 0)
            vm_thread = thread;
    AUTO_VEC VEC(struct thread *) watched = {0};
    uint64_t safepoint_sleeps = read_sleeps(proc, vm_thread);
    VEC_EACH (thread, &target->threads) {
        struct thread_activity *activity = activity_find_thread(&target->activity, thread->tid);
        /* A comparison needs the counts of a busy thread even if a safepoint has it asleep now. */
        if (!activity || (!activity->was_busy && activity->total.cpu_ns < WATCH_CPU / 4))
            continue;
        activity->has_counts = true;
        activity->total = read_counters(proc, thread, activity, safepoint_sleeps);
        if (activity->was_busy && activity->total.cpu_ns >= WATCH_CPU &&
            !has_always_burnt(activity) && !works_for_jvm(thread) && limit_ms >= 0 &&
            watched.count < MAX_WATCHED)
            VEC_PUSH(&watched, thread);
    }
    const uint64_t limit_ns = (uint64_t)(limit_ms ?: DEFAULT_WATCH_MS) * NS_PER_MS;
    while (watched.count) {
        nanosleep(&(struct timespec){.tv_nsec = WATCH_NAP}, NULL);
        safepoint_sleeps = read_sleeps(proc, vm_thread);
        size_t kept = 0;
        VEC_EACH (thread, &watched) {
            struct thread_activity *activity =
                activity_find_thread(&target->activity, (*thread)->tid);
            const struct cpu_counters now =
                read_counters(proc, *thread, activity, safepoint_sleeps);
            activity->recent = cpu_use_between(&activity->total, &now, 1);
            if (is_undecided(&activity->recent, limit_ns))
                watched.items[kept++] = *thread;
        }
        watched.count = kept;
    }
}
