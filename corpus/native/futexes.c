/* A thread asleep on each kind of pthread mutex, all held by the main thread, and threads asleep on
 * futexes that are no mutex. Each is named after what it sleeps on. */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { PLAIN, RECURSIVE, CHECKED, ADAPTIVE, ROBUST, INHERITING, SHARED, TIMED, MUTEX_COUNT };

static pthread_mutex_t mutexes[MUTEX_COUNT];
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t barrier;
static pthread_t main_thread;
static sem_t semaphore;
static atomic_int started_tid;

/* A held mutex directly after the condition must not be taken for what its waiter wants. */
static struct {
    pthread_cond_t condition;
    pthread_mutex_t neighbour, own;
} monitor = {PTHREAD_COND_INITIALIZER, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};

static const char *const NAMES[] = {
    "mutex-plain",   "mutex-recursive", "mutex-checked", "mutex-adaptive", "mutex-robust",
    "mutex-inherit", "mutex-shared",    "mutex-timed",   "condition",      "semaphore",
    "rwlock",        "barrier",         "join",          "stdio",
};

static void sleep_on_other(const char *name)
{
    if (strcmp(name, "condition") == 0) {
        pthread_mutex_lock(&monitor.own);
        pthread_cond_wait(&monitor.condition, &monitor.own);
    } else if (strcmp(name, "semaphore") == 0) {
        sem_wait(&semaphore);
    } else if (strcmp(name, "rwlock") == 0) {
        pthread_rwlock_wrlock(&rwlock);
    } else if (strcmp(name, "barrier") == 0) {
        pthread_barrier_wait(&barrier);
    } else if (strcmp(name, "join") == 0) {
        pthread_join(main_thread, NULL);
    } else {
        flockfile(stdin);
    }
}

static void *sleep_on(void *argument)
{
    const long index = (const char *const *)argument - NAMES;
    pthread_setname_np(pthread_self(), NAMES[index]);
    started_tid = gettid();
    if (index == TIMED)
        pthread_mutex_timedlock(&mutexes[index], &(struct timespec){.tv_sec = time(NULL) + 86400});
    else if (index < MUTEX_COUNT)
        pthread_mutex_lock(&mutexes[index]);
    else
        sleep_on_other(NAMES[index]);
    return NULL;
}

static void hold_mutex(int kind)
{
    static const int TYPES[MUTEX_COUNT] = {[RECURSIVE] = PTHREAD_MUTEX_RECURSIVE,
                                           [CHECKED] = PTHREAD_MUTEX_ERRORCHECK,
                                           [ADAPTIVE] = PTHREAD_MUTEX_ADAPTIVE_NP};
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, TYPES[kind]);
    if (kind == ROBUST)
        pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    if (kind == INHERITING)
        pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    if (kind == SHARED)
        pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&mutexes[kind], &attributes);
    pthread_mutex_lock(&mutexes[kind]);
}

static int is_asleep(int tid)
{
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", tid);
    FILE *file = fopen(path, "r");
    if (!file)
        return 0;
    const int fields = fscanf(file, "%*d %*s %c", &state);
    fclose(file);
    return fields == 1 && state == 'S';
}

int main(void)
{
    main_thread = pthread_self();
    for (int kind = 0; kind < MUTEX_COUNT; kind++)
        hold_mutex(kind);
    pthread_mutex_lock(&monitor.neighbour);
    pthread_rwlock_wrlock(&rwlock);
    pthread_barrier_init(&barrier, NULL, 2);
    sem_init(&semaphore, 0, 0);
    flockfile(stdin);

    for (size_t i = 0; i < sizeof NAMES / sizeof *NAMES; i++) {
        pthread_t thread;
        started_tid = 0;
        pthread_create(&thread, NULL, sleep_on, (void *)&NAMES[i]);
        while (!is_asleep(started_tid))
            usleep(1000);
    }
    puts("ready");
    fflush(stdout);
    pause();
}
