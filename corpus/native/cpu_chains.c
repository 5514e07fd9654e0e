/* Threads with known call chains, in the shapes that differ by CPU. Each thread has the name of the
 * function that it starts in. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

/* Marked as used, so that no compiler makes a copy with another name. */
#define KEEP __attribute__((noinline, used))

static volatile int forever = 1, settled;
static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;

KEEP static void rest(void)
{
    settled = 1;
    while (forever)
        pause();
}

KEEP static void spin(void)
{
    settled = 1;
    while (forever) {
    }
}

/* With a frame of its own, but no call: on aarch64 its return address never leaves the register. */
KEEP static int store(volatile int *where)
{
    volatile int locals[32];
    locals[forever] = 1;
    *where = locals[1];
    return locals[1];
}

KEEP static void on_fault(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    rest();
}

KEEP static void on_plain_signal(int signal)
{
    if (signal == SIGUSR1)
        raise(SIGUSR2);
    rest();
}

KEEP static void leaf(void)
{
    spin();
}

KEEP static void clock_reader(void)
{
    for (struct timespec now; forever; settled = 1)
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
}

KEEP static void faulting(void)
{
    volatile int *volatile nowhere = (int *)16;
    store(nowhere);
}

KEEP static void signalled(void)
{
    raise(SIGUSR1);
}

/* Its locals lie between its saved frame pointer and its caller's frame on aarch64. */
KEEP static void roomy(void)
{
    volatile char locals[5000];
    locals[forever] = 0;
    rest();
    locals[0] = locals[1];
}

KEEP static void locking(void)
{
    settled = 1;
    pthread_mutex_lock(&held);
}

KEEP static void *run(void *body)
{
    ((void (*)(void))body)();
    return NULL;
}

static void start(const char *name, void (*body)(void))
{
    pthread_t thread;
    settled = 0;
    pthread_create(&thread, NULL, run, (void *)body);
    pthread_setname_np(thread, name);
    while (!settled)
        usleep(1000);
}

#define START(body) start(#body, body)

int main(void)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    signal(SIGUSR1, on_plain_signal);
    signal(SIGUSR2, on_plain_signal);
    pthread_mutex_lock(&held);
    START(locking);
    START(faulting);
    START(signalled);
    START(roomy);
    START(leaf);
    START(clock_reader);
    puts("ready");
    fflush(stdout);
    rest();
    return 0;
}
