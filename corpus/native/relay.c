/* Two threads that rest inside the library built from relay_library.c. The first calls it through
 * main and first_leg, the second through second_leg. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

int relay(int (*callback)(void));

static pthread_barrier_t both;

static int rest(void)
{
    if (pthread_barrier_wait(&both) != 0) {
        puts("ready");
        fflush(stdout);
    }
    for (;;)
        pause();
    return 0;
}

static __attribute__((noinline)) int first_leg(void)
{
    return relay(rest) + 1;
}

static void *second_leg(void *unused)
{
    return relay(rest) ? unused : &both;
}

int main(void)
{
    pthread_t thread;
    pthread_barrier_init(&both, NULL, 2);
    pthread_create(&thread, NULL, second_leg, NULL);
    return first_leg() + 1;
}
