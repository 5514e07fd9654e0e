/* One function on several threads. */
#pragma once

#include "base/common.h"

#include <pthread.h>

enum { MAX_WORKERS = 16 };

/* Calls `work` with each index below `count`, 0 on this thread, and waits for all. A thread that
 * cannot start is left out, so the workers must share one queue. The others take no signals. */
void workers_run(unsigned count, void (*work)(void *context, unsigned index), void *context);

typedef void worker_task(void *context);

/* Runs each task once and waits for all: at the same time if `together`, and else in order. */
void workers_run_each(worker_task *const *tasks, unsigned count, bool together, void *context);

/* Lets workers hand on their results in order. */
struct turns {
    pthread_mutex_t lock;
    pthread_cond_t passed;
    uint64_t current;
};

#define TURNS_INITIALIZER                                                                          \
    {                                                                                              \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0                                     \
    }

/* Returns once it is that turn. */
void turns_await(struct turns *turns, uint64_t turn);
/* For the worker whose turn it is. */
void turns_pass(struct turns *turns, uint64_t next);
