#include "ptrace/tracees.h"

#include "base/addrmap.h"
#include "proc/refusal.h"
#include "proc/text.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>

#define MAX_REGSET_SIZE (64 * KIB)
/* All times are in nanoseconds. */
#define FIRST_NAP (NS_PER_MS / 50)
#define LONGEST_NAP (2 * NS_PER_MS)
#define DISK_SLEEP_PATIENCE (100 * NS_PER_MS)
#define TRANSFER_PATIENCE (200 * NS_PER_MS)
#define RELEASE_COST (NS_PER_MS / 2)
#define RELEASE_COST_PER_THREAD (NS_PER_MS / 200)

enum tracee_state {
    TRACEE_SEIZED,
    TRACEE_STOPPING,
    TRACEE_STOPPED,
    TRACEE_LEFT,
    TRACEE_STUCK,
    TRACEE_EXITED
};

struct tracee {
    struct thread thread;
    enum tracee_state state;
    struct sleeper *sleeper;
    bool rests; /* When it was seized. */
};

struct tracer {
    struct stop_request *request;
    struct stop_times times;
    uint64_t round_began;
    struct addrmap described; /* Thread id to the `struct thread` from before the pause. */
    struct addrmap met;       /* The ids that we have tried to seize. */
    VEC(struct tracee) tracees;
    uint8_t *scratch;
};

/* The letter that ps shows; 0 if the thread is gone. */
static char thread_state(const struct proc *proc, int32_t tid)
{
    AUTO_FREE char *status = proc_text_read(proc->directory, "task/%d/status", tid);
    return *proc_text_field(status, "State:");
}

static bool seize(struct tracer *tracer, int32_t tid)
{
    struct stop_request *request = tracer->request;
    addrmap_add(&tracer->met, (uint64_t)tid, 1);
    const struct thread *known = addrmap_find(&tracer->described, (uint64_t)tid);
    const struct thread thread =
        known ? *known : proc_describe_thread(request->proc, request->arena, tid);
    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) == 0) {
        struct sleeper *sleeper = sleepers_find(&request->sleepers, tid);
        VEC_PUSH(&tracer->tracees, (struct tracee){thread, TRACEE_SEIZED, sleeper,
                                                   sleeper_rests(&request->sleepers, sleeper)});
        return true;
    }
    const char state = thread_state(request->proc, tid);
    return !state || state == 'Z' || state == 'X' ||
           proc_explain_refusal(request->proc->pid, tid, request->error);
}

/* Seizing stops nothing, so the first round is not part of the pause. */
static bool seize_new_threads(struct tracer *tracer, bool *found)
{
    AUTO_VEC pid_list tids = {0};
    proc_list_tids(tracer->request->proc, &tids);
    bool ok = true;
    *found = false;
    tracer->request->seizing = true;
    for (size_t i = 0; ok && i < tids.count; i++) {
        if (addrmap_find(&tracer->met, (uint64_t)tids.items[i]))
            continue;
        *found = true;
        ok = seize(tracer, tids.items[i]);
    }
    tracer->request->seizing = false;
    return ok;
}

void tracees_reap(struct stop_request *request)
{
    AUTO_VEC pid_list tids = {0};
    if (request->seizing)
        proc_list_tids(request->proc, &tids);
    VEC_EACH (tid, &tids) {
        if (*tid == request->proc->pid || thread_state(request->proc, *tid) != 'Z')
            continue;
        request->reaped++;
        if (waitpid(*tid, NULL, WNOHANG | __WALL) != *tid)
            request->reaped--;
    }
}

static struct span read_regset(const struct tracer *tracer, int32_t tid, uint32_t type)
{
    struct iovec buffer = {tracer->scratch, MAX_REGSET_SIZE};
    if (ptrace(PTRACE_GETREGSET, tid, (void *)(uintptr_t)type, &buffer) != 0 || !buffer.iov_len)
        return (struct span){0};
    return (struct span){arena_copy(tracer->request->arena, buffer.iov_base, buffer.iov_len),
                         buffer.iov_len};
}

/* False until the thread has stopped. We never collect the stop with wait: that would take from
 * the thread a signal that it was about to handle. */
static bool read_registers(const struct tracer *tracer, struct thread *thread)
{
    const struct arch *arch = tracer->request->proc->arch;
    thread->general = read_regset(tracer, thread->host_tid, NT_PRSTATUS);
    if (!thread->general.size)
        return false;
    for (const uint32_t *type = arch->extra_regsets; *type; type++) {
        if (regset_is_vector(*type) && !tracer->request->options.vector_registers)
            continue;
        const struct span bytes = read_regset(tracer, thread->host_tid, *type);
        if (bytes.size)
            thread->extra[thread->extra_count++] = (struct regset){*type, bytes};
    }
    thread->no_registers = NULL;
    if (thread->general.size != arch->prstatus.registers_size || !arch_decode_thread(arch, thread))
        thread->no_registers = "it runs code of another CPU mode";
    return true;
}

static bool has_exited(int32_t tid)
{
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
        return errno == ECHILD;
    return info.si_pid && info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED;
}

/* If the stop has made a call fail with EINTR, the kernel is told to make it again. */
static void undo_interruption(const struct tracer *tracer, struct tracee *tracee)
{
    struct thread *thread = &tracee->thread;
    if (!sleeper_may_restart(tracee->sleeper) ||
        !arch_restart_call(tracer->request->proc->arch, tracer->request->arena, thread))
        return;
    struct iovec registers = {(void *)thread->general.data, thread->general.size};
    ptrace(PTRACE_SETREGSET, thread->host_tid, (void *)NT_PRSTATUS, &registers);
}

static enum tracee_state poll_tracee(const struct tracer *tracer, struct tracee *tracee)
{
    struct thread *thread = &tracee->thread;
    const struct stop_times *times = &tracer->times;
    const uint64_t waited = monotonic_ns() - times->began;
    const uint64_t allowed = times->release_by - times->began;
    if (waited >= allowed)
        return TRACEE_STUCK;
    if (read_registers(tracer, thread)) {
        undo_interruption(tracer, tracee);
        return TRACEE_STOPPED;
    }
    if (has_exited(thread->host_tid))
        return TRACEE_EXITED;
    if (waited < MIN(DISK_SLEEP_PATIENCE, allowed / 4))
        return TRACEE_STOPPING;
    const char state = thread_state(tracer->request->proc, thread->host_tid);
    if (state == 'Z') /* Wait says nothing of a main thread that has left others behind. */
        return TRACEE_EXITED;
    if (state == 'D') {
        thread->no_registers = "it was in uninterruptible sleep and did not stop";
        return TRACEE_STUCK;
    }
    /* One that only waits for a CPU is worth more patience. */
    return waited < allowed * 3 / 4 ? TRACEE_STOPPING : TRACEE_STUCK;
}

static enum tracee_state begin_stop(const struct tracer *tracer, struct tracee *tracee)
{
    const struct stop_times *times = &tracer->times;
    const uint64_t now = monotonic_ns();
    if (now >= times->release_by)
        return TRACEE_STUCK;
    const bool patient = now - tracer->round_began <
                         MIN(TRANSFER_PATIENCE, (times->release_by - tracer->round_began) / 2);
    switch (sleeper_advise(&tracer->request->sleepers, tracee->sleeper, patient)) {
    case ADVICE_LEAVE:
        return TRACEE_LEFT;
    case ADVICE_ASK_AGAIN:
        return TRACEE_SEIZED;
    default:
        ptrace(PTRACE_INTERRUPT, tracee->thread.host_tid, NULL, NULL);
        return TRACEE_STOPPING;
    }
}

static void stop_seized(struct tracer *tracer)
{
    /* The process does not miss the threads that rest, so the others work on until those stand. */
    VEC_EACH (tracee, &tracer->tracees)
        if (tracee->state == TRACEE_SEIZED && tracee->rests)
            tracee->state = begin_stop(tracer, tracee);
    for (uint64_t nap = FIRST_NAP;; nap = MIN(nap + nap / 4, LONGEST_NAP)) {
        bool waiting = false;
        VEC_EACH (tracee, &tracer->tracees)
            if (tracee->state == TRACEE_SEIZED)
                tracee->state = begin_stop(tracer, tracee);
        alarm_set(&tracer->request->wake_up, WAKE_UP_DELAY);
        VEC_EACH (tracee, &tracer->tracees) {
            if (tracee->state == TRACEE_STOPPING)
                tracee->state = poll_tracee(tracer, tracee);
            waiting |= tracee->state == TRACEE_SEIZED || tracee->state == TRACEE_STOPPING;
            /* A writer's sleeps can be brief, so it takes many looks to catch one. */
            if (tracee->state == TRACEE_SEIZED)
                nap = FIRST_NAP;
        }
        if (!waiting)
            return;
        nanosleep(&(struct timespec){.tv_nsec = (long)nap}, NULL);
    }
}

/* Much cheaper than a listing. A tracee that exits is counted until we let go of it. */
static bool holds_every_thread(const struct tracer *tracer)
{
    struct stat status;
    return fstatat(tracer->request->proc->directory, "task", &status, 0) == 0 &&
           status.st_nlink + tracer->request->reaped == tracer->tracees.count + 2;
}

static void start_clock(struct tracer *tracer)
{
    const uint64_t limit = tracer->request->options.max_pause_ms * NS_PER_MS;
    /* The tenth is for a tracer that has to wait for a CPU. */
    const uint64_t release =
        limit / 10 + RELEASE_COST + RELEASE_COST_PER_THREAD * tracer->tracees.count;
    alarm_set(&tracer->request->wake_up, WAKE_UP_DELAY);
    tracer->times.began = monotonic_ns();
    tracer->times.release_by = tracer->times.began + limit - MIN(release, limit / 2);
}

static bool stop_all(struct tracer *tracer)
{
    tracer->round_began = monotonic_ns();
    for (bool found = true; found;) {
        stop_seized(tracer);
        if (holds_every_thread(tracer) || monotonic_ns() >= tracer->times.release_by)
            break;
        if (!seize_new_threads(tracer, &found))
            return false;
    }
    return true;
}

static void list_threads(const struct tracer *tracer)
{
    struct stop_request *request = tracer->request;
    const struct thread *stopped = NULL;
    VEC_EACH (tracee, &tracer->tracees)
        if (tracee->state == TRACEE_STOPPED && tracee->thread.thread_pointer)
            stopped = &tracee->thread;
    request->threads->count = 0;
    VEC_EACH (tracee, &tracer->tracees) {
        if (tracee->state == TRACEE_EXITED)
            continue;
        struct thread thread = tracee->thread;
        if (tracee->state == TRACEE_LEFT)
            sleeper_describe(&request->sleepers, tracee->sleeper, stopped, request->arena, &thread);
        sleeper_add_kernel_stack(&request->sleepers, tracee->sleeper, &thread);
        VEC_PUSH(request->threads, thread);
    }
}

struct tracer *tracees_stop(struct stop_request *request, struct stop_times *times)
{
    struct tracer *tracer = xmalloc(sizeof *tracer);
    *tracer = (struct tracer){.request = request, .scratch = xmalloc(MAX_REGSET_SIZE)};
    /* They may be from an earlier stop, of which only their names and ids still hold. */
    VEC_EACH (thread, request->threads)
        *(struct thread *)addrmap_add(&tracer->described, (uint64_t)thread->host_tid,
                                      sizeof *thread) =
            proc_unstopped_thread(thread->tid, thread->host_tid, thread->name);
    bool found, ok = seize_new_threads(tracer, &found);
    if (ok) {
        start_clock(tracer);
        ok = stop_all(tracer);
    }
    list_threads(tracer);
    if (ok && !request->threads->count)
        ok = proc_explain_loss(request->proc, request->error);
    *times = tracer->times;
    if (ok)
        return tracer;
    tracees_free(tracer);
    return NULL;
}

bool tracees_stop_again(struct tracer *tracer)
{
    VEC_EACH (tracee, &tracer->tracees)
        if (sleeper_recall(tracee->sleeper))
            tracee->state = TRACEE_SEIZED;
    if (!stop_all(tracer))
        return false;
    list_threads(tracer);
    return tracer->request->threads->count ||
           proc_explain_loss(tracer->request->proc, tracer->request->error);
}

void tracees_free(struct tracer *tracer)
{
    if (!tracer)
        return;
    addrmap_free(&tracer->described);
    addrmap_free(&tracer->met);
    VEC_FREE(&tracer->tracees);
    free(tracer->scratch);
    free(tracer);
}
