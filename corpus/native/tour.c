/* A short run through what is hard to unwind, for single-stepping: lazy binding, the vDSO, a frame
 * of varying size, an aligned one, a jump table, signal handlers and new threads. */
#include <alloca.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define APART __attribute__((noinline))

static volatile int total = 3;
static char other_stack[65536] __attribute__((aligned(16)));
static volatile int clone_runs = 1;

static APART void leaf(char *bytes, int size)
{
    memset(bytes, 1, (size_t)size);
    total += bytes[size - 1];
}

static APART void varying(int size)
{
    leaf(alloca((size_t)size), size);
    total++;
}

static APART void aligned(void)
{
    char bytes[64] __attribute__((aligned(64)));
    leaf(bytes, total % 8 + 1);
    varying(total % 64 + 1);
}

static APART int choose(int choice)
{
    char text[32];
    struct timespec now;
    switch (choice) {
    case 0:
        aligned();
        return total;
    case 1:
        return clock_gettime(CLOCK_MONOTONIC, &now) + 1;
    case 2:
        return snprintf(text, sizeof text, "%d", total) + 2;
    case 3:
        return choose(total % 2) * 3;
    case 4:
        varying(5);
        return 4;
    default:
        return 0;
    }
}

static void plain_handler(int signal)
{
    total += choose(signal % 2);
}

static void detailed_handler(int signal, siginfo_t *details, void *context)
{
    (void)context;
    total += choose(signal == details->si_signo);
}

static void *worker(void *result)
{
    total += choose(4);
    return result;
}

static int cloned(void *unused)
{
    total += choose(4) + (unused != NULL);
    return 0;
}

int main(void)
{
    for (int i = 0; i < 6; i++)
        total += choose(i);
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = plain_handler}, NULL);
    sigaction(
        SIGUSR2,
        &(struct sigaction){.sa_sigaction = detailed_handler, .sa_flags = SA_SIGINFO | SA_ONSTACK},
        NULL);
    raise(SIGUSR1);
    raise(SIGUSR2);
    if (clone(cloned, other_stack + sizeof other_stack,
              CLONE_VM | CLONE_SIGHAND | CLONE_THREAD | CLONE_CHILD_CLEARTID, NULL, NULL, NULL,
              &clone_runs) > 0)
        while (clone_runs)
            sched_yield();
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    return pthread_join(thread, NULL);
}
