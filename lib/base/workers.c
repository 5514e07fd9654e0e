#include "base/workers.h"

#include <sched.h>
#include <signal.h>

struct worker {
    pthread_t thread;
    void (*work)(void *context, unsigned index);
    void *context;
    unsigned index;
};

static void *run_worker(void *argument)
{
    const struct worker *worker = argument;
    worker->work(worker->context, worker->index);
    return NULL;
}

static bool start_anywhere(struct worker *worker)
{
    return pthread_create(&worker->thread, NULL, run_worker, worker) == 0;
}

/* The kernel may queue a new thread behind its creator, and leave it there for longer than most of
 * our jobs take. Once it is queued on another CPU, the kernel may move it as it likes. */
static bool start_elsewhere(struct worker *worker)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return start_anywhere(worker);
    cpu_set_t others = allowed;
    CPU_CLR((size_t)sched_getcpu(), &others);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof others, &others);
    const bool started = pthread_create(&worker->thread, &attributes, run_worker, worker) == 0;
    pthread_attr_destroy(&attributes);
    if (!started)
        return start_anywhere(worker);
    pthread_setaffinity_np(worker->thread, sizeof allowed, &allowed);
    return true;
}

void workers_run(unsigned count, void (*work)(void *context, unsigned index), void *context)
{
    struct worker workers[MAX_WORKERS];
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    unsigned started = 1;
    for (; started < MIN(count, MAX_WORKERS); started++) {
        struct worker *worker = &workers[started];
        *worker = (struct worker){.work = work, .context = context, .index = started};
        if (!start_elsewhere(worker))
            break;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    work(context, 0);
    for (unsigned i = 1; i < started; i++)
        pthread_join(workers[i].thread, NULL);
}

struct task_queue {
    worker_task *const *tasks;
    unsigned count;
    void *context;
    _Atomic unsigned next;
};

static void take_tasks(void *context, unsigned index)
{
    struct task_queue *queue = context;
    while ((index = queue->next++) < queue->count)
        queue->tasks[index](queue->context);
}

void workers_run_each(worker_task *const *tasks, unsigned count, bool together, void *context)
{
    workers_run(together ? count : 1, take_tasks, &(struct task_queue){tasks, count, context, 0});
}

void turns_await(struct turns *turns, uint64_t turn)
{
    pthread_mutex_lock(&turns->lock);
    while (turns->current != turn)
        pthread_cond_wait(&turns->passed, &turns->lock);
    pthread_mutex_unlock(&turns->lock);
}

void turns_pass(struct turns *turns, uint64_t next)
{
    pthread_mutex_lock(&turns->lock);
    turns->current = next;
    pthread_cond_broadcast(&turns->passed);
    pthread_mutex_unlock(&turns->lock);
}
