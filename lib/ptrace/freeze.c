#include "ptrace/freeze.h"

#include "ptrace/tracees.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/syscall.h>

#define HEARTBEAT (WAKE_UP_DELAY / 4)
#define EXEC_PATIENCE (100 * NS_PER_MS)
#define LAST_RESORT (10 * NS_PER_SECOND)
#define TRACER_STACK_SIZE (2 * MIB)
/* A copy that a thread ran in is made once more in any case, and further times in a brief pause. */
#define MAX_COPIES 8
#define BRIEF_PAUSE (20 * NS_PER_MS)

struct freeze {
    struct stop_request request;
    struct stop_times times;
    bool stopped;
    atomic_bool holds;
    /* The tracer posts `ready` when it has stopped the threads, after each check and as it leaves.
     */
    sem_t ready, asked;
    enum { ASK_RELEASE, ASK_CHECK } question;
    unsigned copies;
    uint64_t copy_began;
    bool must_copy, is_confirmed;
    struct tracer *tracees; /* Left by the tracer, so that freeing them is no part of the pause. */
    pthread_t tracer;
    void *stack; /* The tracer's. */
    pid_t tracer_tid;
    uint64_t overran_at; /* When the limit ended the pause, or 0. */
    sigset_t caller_mask;
};

/* False if the time came first. */
static bool wait_until(sem_t *semaphore, uint64_t time)
{
    const struct timespec until = timespec_from_ns(time);
    return sem_clockwait(semaphore, CLOCK_MONOTONIC, &until) == 0;
}

static bool can_afford_copy(const struct freeze *freeze)
{
    const uint64_t now = monotonic_ns();
    return now + 3 * (now - freeze->copy_began) < freeze->times.release_by &&
           (freeze->copies == 1 ||
            (freeze->copies < MAX_COPIES && now - freeze->times.began < BRIEF_PAUSE));
}

static void check_copy(struct freeze *freeze, struct tracer *tracer)
{
    freeze->is_confirmed = sleepers_confirm(&freeze->request.sleepers) || !can_afford_copy(freeze);
    if (freeze->is_confirmed)
        return;
    freeze->stopped = freeze->must_copy = tracees_stop_again(tracer);
}

static void hold(struct freeze *freeze, struct tracer *tracer)
{
    for (uint64_t now; (now = monotonic_ns()) < freeze->times.release_by;) {
        alarm_set(&freeze->request.wake_up, WAKE_UP_DELAY);
        if (!wait_until(&freeze->asked, MIN(now + HEARTBEAT, freeze->times.release_by)))
            continue;
        if (freeze->question == ASK_RELEASE)
            return;
        check_copy(freeze, tracer);
        sem_post(&freeze->ready);
    }
    freeze->overran_at = monotonic_ns();
}

static void *run_tracer(void *argument)
{
    struct freeze *freeze = argument;
    freeze->tracer_tid = (pid_t)syscall(SYS_gettid);
    freeze->request.wake_up = alarm_create(SIGCONT);
    /* Whatever else blocks this thread in the kernel must not hold the process for good. */
    const struct alarm give_up = alarm_create(SIGKILL);
    const struct freeze_options *options = &freeze->request.options;
    if (options->before_stop)
        options->before_stop(options->context);
    alarm_set(&give_up, options->max_pause_ms * NS_PER_MS + LAST_RESORT);
    alarm_set(&freeze->request.wake_up, WAKE_UP_DELAY);

    struct tracer *tracer = tracees_stop(&freeze->request, &freeze->times);
    freeze->stopped = tracer != NULL;
    if (freeze->stopped && options->on_tracer)
        options->on_tracer(options->context, freeze->request.threads, freeze->times.release_by);
    freeze->holds = monotonic_ns() < freeze->times.release_by;
    sem_post(&freeze->ready);
    if (tracer)
        hold(freeze, tracer);
    freeze->holds = false;
    if (!freeze->is_confirmed)
        sleepers_confirm(&freeze->request.sleepers);
    sem_post(&freeze->ready);
    freeze->tracees = tracer;
    alarm_delete(&give_up);
    alarm_delete(&freeze->request.wake_up);
    return NULL;
}

/* Returns an error number. The stack is ours, since pthread_create has one error for a lack of
 * memory and for the limit on processes. */
static int start_tracer(struct freeze *freeze)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    freeze->stack = xmalloc(TRACER_STACK_SIZE);
    pthread_attr_setstack(&attributes, freeze->stack, TRACER_STACK_SIZE);
    const int failure = pthread_create(&freeze->tracer, &attributes, run_tracer, freeze);
    pthread_attr_destroy(&attributes);
    return failure;
}

static void free_freeze(struct freeze *freeze)
{
    tracees_free(freeze->tracees);
    sleepers_free(&freeze->request.sleepers);
    sem_destroy(&freeze->ready);
    sem_destroy(&freeze->asked);
    pthread_sigmask(SIG_SETMASK, &freeze->caller_mask, NULL);
    free(freeze->stack);
    free(freeze);
}

static void await_tracer(struct freeze *freeze)
{
    while (!wait_until(&freeze->ready, monotonic_ns() + EXEC_PATIENCE))
        tracees_reap(&freeze->request);
}

struct freeze *freeze_begin(const struct proc *proc, const struct freeze_options *options,
                            struct arena *arena, thread_list *threads, struct error *error)
{
    struct freeze *freeze = xcalloc(1, sizeof *freeze);
    freeze->request = (struct stop_request){proc, *options, arena, threads, .error = error};
    if (!options->max_pause_ms)
        freeze->request.options.max_pause_ms = DEFAULT_MAX_PAUSE_MS;
    /* It opens many files, which is much slower once we have a second thread. */
    sleepers_prepare(&freeze->request.sleepers, proc, arena);
    sem_init(&freeze->ready, 0, 0);
    sem_init(&freeze->asked, 0, 0);

    sigset_t suspending;
    sigemptyset(&suspending);
    sigaddset(&suspending, SIGTSTP);
    sigaddset(&suspending, SIGTTIN);
    sigaddset(&suspending, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &suspending, &freeze->caller_mask);

    errno = start_tracer(freeze);
    if (errno) {
        error_set(error, "cannot start a thread: %m; raise the limit on processes");
        free_freeze(freeze);
        return NULL;
    }
    await_tracer(freeze);
    if (freeze->stopped)
        return freeze;
    freeze_end(freeze);
    return NULL;
}

bool freeze_holds(const struct freeze *freeze)
{
    atomic_thread_fence(memory_order_acquire); /* The caller's reads come first. */
    return freeze->holds;
}

bool freeze_copy(struct freeze *freeze, bool (*copy)(void *context), void *context)
{
    if (!freeze)
        return copy(context);
    do {
        freeze->copies++;
        freeze->copy_began = monotonic_ns();
        freeze->must_copy = false;
        if (!copy(context))
            return false;
        if (!freeze_holds(freeze) || !sleepers_may_escape(&freeze->request.sleepers))
            return true;
        freeze->question = ASK_CHECK;
        sem_post(&freeze->asked);
        await_tracer(freeze);
    } while (freeze->must_copy);
    return freeze->stopped;
}

uint64_t freeze_end(struct freeze *freeze)
{
    freeze->question = ASK_RELEASE;
    sem_post(&freeze->asked);
    pthread_join(freeze->tracer, NULL);
    /* A thread can be joined a little before the kernel has released its tracees. */
    while (syscall(SYS_tgkill, getpid(), freeze->tracer_tid, 0) == 0)
        sched_yield();
    const uint64_t pause = (freeze->overran_at ?: monotonic_ns()) - freeze->times.began;
    sleepers_report(&freeze->request.sleepers, freeze->request.threads);
    free_freeze(freeze);
    return pause;
}
