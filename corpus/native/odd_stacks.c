/* Threads whose live stacks are hard to delimit. What must stay out of a small core is filled with
 * a word over and over: "HeAp" beside the stacks, "DuMp" under MADV_DONTDUMP, "ReGs" in a register.
 * Each thread has the name of the function that it starts in. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

enum { STACK_SIZE = 128 * 1024, UNTOUCHED_SIZE = 4 * 1024 * 1024 };

static sem_t settled;
static volatile int forever = 1;
static volatile char *untouched;
static char *unguarded_block;

/* Byte by byte, so that no register or stack slot holds the word. */
KEEP static void plant(volatile char *bytes, size_t size, const char *word)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = word[i % 4];
}

static char *map(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* In the same mapping as the secrets on both sides of it. */
static char *stack_among_secrets(void)
{
    char *block = map(3 * STACK_SIZE);
    plant(block, STACK_SIZE, "HeAp");
    plant(block + 2 * STACK_SIZE, STACK_SIZE, "HeAp");
    return block + STACK_SIZE;
}

KEEP static void rest(void)
{
    sem_post(&settled);
    while (forever)
        pause();
}

KEEP static void on_signal(int signal)
{
    if (signal == SIGUSR1)
        raise(SIGUSR2);
    rest();
    forever++;
}

static void use_alternate_stack(void)
{
    sigaltstack(&(stack_t){.ss_sp = stack_among_secrets(), .ss_size = STACK_SIZE}, NULL);
}

KEEP static void *signalled(void *unused)
{
    use_alternate_stack();
    raise(SIGUSR1);
    return unused;
}

KEEP static void descend(void)
{
    volatile char ballast[1000];
    ballast[0] = 1;
    if (forever)
        descend();
    ballast[1] = ballast[0];
}

KEEP static void *overflowed(void *unused)
{
    use_alternate_stack();
    descend();
    return unused;
}

KEEP static void *wedged(void *unused)
{
    rest();
    return unused;
}

KEEP static void *undumpable(void *unused)
{
    char local[64];
    plant(local, sizeof local, "DuMp");
    rest();
    return unused;
}

KEEP static void *sparse(void *unused)
{
    volatile char local[UNTOUCHED_SIZE];
    untouched = local + UNTOUCHED_SIZE / 4;
    rest();
    return unused;
}

KEEP static void *holding(void *unused)
{
    union {
        char bytes[sizeof(long)];
        long word;
    } secret;
    plant(secret.bytes, sizeof secret, "ReGs");
    const long word = secret.word;
    sem_post(&settled);
    while (forever) {
        pause();
        __asm__ volatile("" : : "r"(word));
    }
    return unused;
}

/* As a parser of options would, it has copies of a variable in both encodings. */
KEEP static void *echoing(void *unused)
{
    volatile char narrow[32];
    volatile uint16_t wide[32];
    const char *value = getenv("PASSWORD");
    for (size_t i = 0; value && i < sizeof narrow && value[i]; i++) {
        narrow[i] = value[i];
        wide[i] = (uint16_t)value[i];
    }
    rest();
    return value && value[0] && narrow[0] == wide[0] ? unused : NULL;
}

KEEP static void on_coroutine(void)
{
    rest();
    forever++;
}

KEEP static void *coroutine(void *unused)
{
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = map(STACK_SIZE), .ss_size = STACK_SIZE};
    mprotect(context.uc_stack.ss_sp + STACK_SIZE - 4096, 4096, PROT_NONE);
    context.uc_stack.ss_size -= 4096;
    makecontext(&context, on_coroutine, 0);
    setcontext(&context);
    return unused;
}

/* Its coroutine's stack lies below its own, with only secrets and no guard between them. */
KEEP static void *unguarded(void *unused)
{
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = unguarded_block, .ss_size = STACK_SIZE / 4};
    makecontext(&context, on_coroutine, 0);
    setcontext(&context);
    return unused;
}

static void start(const char *name, void *(*body)(void *), char *stack, size_t size)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (stack)
        pthread_attr_setstack(&attributes, stack, size);
    else
        pthread_attr_setstacksize(&attributes, size);
    pthread_t thread;
    pthread_create(&thread, &attributes, body, NULL);
    pthread_setname_np(thread, name);
    sem_wait(&settled);
}

#define START(body, stack, size) start(#body, body, stack, size)

/* Answers each SIGHUP with the number of pages that are mapped in the array that nobody touched. */
KEEP static void report_residency(const sigset_t *hangup)
{
    for (int signal; sigwait(hangup, &signal) == 0;) {
        const uintptr_t page = (uintptr_t)getpagesize();
        unsigned char resident[UNTOUCHED_SIZE / 2 / 4096] = {0};
        mincore((void *)((uintptr_t)untouched / page * page), UNTOUCHED_SIZE / 2, resident);
        int count = 0;
        for (size_t i = 0; i < sizeof resident; i++)
            count += resident[i] & 1;
        printf("resident %d\n", count);
    }
}

int main(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    sem_init(&settled, 0, 0);
    sigset_t hangup;
    sigemptyset(&hangup);
    sigaddset(&hangup, SIGHUP);
    sigprocmask(SIG_BLOCK, &hangup, NULL);
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGUSR2, &action, NULL);
    sigaction(SIGSEGV, &action, NULL);

    char *hidden = map(STACK_SIZE);
    madvise(hidden, STACK_SIZE, MADV_DONTDUMP);
    START(signalled, NULL, STACK_SIZE);
    START(overflowed, NULL, STACK_SIZE);
    START(wedged, stack_among_secrets(), STACK_SIZE);
    START(undumpable, hidden, STACK_SIZE);
    START(sparse, NULL, 2 * UNTOUCHED_SIZE);
    START(holding, NULL, STACK_SIZE);
    START(echoing, NULL, STACK_SIZE);
    START(coroutine, NULL, STACK_SIZE);
    unguarded_block = map(3 * STACK_SIZE);
    plant(unguarded_block + STACK_SIZE, STACK_SIZE, "HeAp");
    START(unguarded, unguarded_block + 2 * STACK_SIZE, STACK_SIZE);
    puts("ready");
    report_residency(&hangup);
    return 0;
}
