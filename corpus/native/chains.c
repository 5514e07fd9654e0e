/* Threads that rest at the end of known call chains, whose functions all start with "c_".
 * Those that fault rest in the signal handler, on an alternate stack.
 *
 * usage: chains [alone | smash | coroutine | deep FRAMES | many THREADS] */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline))
/* Keeps the call before it from becoming a jump. */
#define STAY() __asm__ volatile("")

static sem_t resting;
static void (*volatile pointer_to_nothing)(void);
static void (*volatile wild_pointer)(void) = (void (*)(void))0x1230;
static void (*volatile pointer_to_data)(void) = (void (*)(void)) & resting;
static void *volatile bad_address = (void *)8;

APART void c_rest(void)
{
    sem_post(&resting);
    for (;;)
        pause();
}

static void (*volatile rest)(void) = c_rest;

/* Each calls its argument. c_bare has no CFI, type or size, and neither has a frame pointer.
 * c_last fills a page that the linker can put at the very end of the program. */
void c_bare(void (*)(void)), c_last(void (*)(void));
#ifdef __x86_64__
#define PUSH "push %rbx; sub $16, %rsp"
#define POP "add $16, %rsp; pop %rbx"
#define CALL "call *%rdi"
#define FRAME "32"
#else
#define PUSH "mov 4(%esp), %eax; push %ebx; sub $8, %esp"
#define POP "add $8, %esp; pop %ebx"
#define CALL "call *%eax"
#define FRAME "16"
#endif
__asm__(".pushsection .text; .globl c_bare; c_bare:" PUSH ";" CALL ";" POP "; ret; .popsection;"
        ".pushsection .last, \"ax\"; .globl c_last; .type c_last, @function;"
        "c_last: .cfi_startproc;" PUSH "; .cfi_def_cfa_offset " FRAME "; jmp 1f; .org 4094, 0xcc;"
        "1:" CALL "; .cfi_endproc; .size c_last, . - c_last; .popsection");

static inline __attribute__((always_inline)) void c_folded(void)
{
    rest(); /* line of c_folded */
    STAY();
}

static APART void c_inner(void)
{
    c_folded(); /* line of c_inner */
}

static void c_handler(int signal, siginfo_t *details, void *context)
{
    (void)signal, (void)details, (void)context;
    rest();
    STAY();
}

#define CHAIN(name, ...)                                                                           \
    static APART void name(void)                                                                   \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
        STAY();                                                                                    \
    }

CHAIN(c_plain, c_inner())
CHAIN(c_null, pointer_to_nothing())
CHAIN(c_wild, wild_pointer())
CHAIN(c_data, pointer_to_data())
CHAIN(c_vdso, clock_gettime(CLOCK_MONOTONIC_COARSE, bad_address))
CHAIN(c_assembly, c_bare(rest))
CHAIN(c_edge, c_last(rest))
CHAIN(c_overwrite, ((void *volatile *)__builtin_frame_address(0))[1] = (void *)0x4141)
CHAIN(c_smash, c_overwrite())

static volatile long frames_left;
CHAIN(c_deep, (frames_left-- > 0 ? c_deep : rest)())

#ifdef __GLIBC__
static void c_switch(void)
{
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = malloc(65536), .ss_size = 65536};
    makecontext(&context, c_plain, 0);
    setcontext(&context);
}
#else
#define c_switch abort
#endif

static void *c_thread(void *chain)
{
    sigaltstack(&(stack_t){.ss_sp = malloc(65536), .ss_size = 65536}, NULL);
    ((void (*)(void))chain)();
    return chain;
}

static void start_chain(void (*chain)(void), size_t stack_size)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size + 65536);
    if (pthread_create(&thread, &attributes, c_thread, (void *)chain) != 0)
        exit(1);
    sem_wait(&resting);
}

int main(int argc, char **argv)
{
    static void (*const chains[])(void) = {c_plain, c_null,     c_wild, c_data,
                                           c_vdso,  c_assembly, c_edge};
    const char *mode = argc > 1 ? argv[1] : "";
    const long count = argc > 2 ? atol(argv[2]) : 0;
    sem_init(&resting, 0, 0);
    sigaction(SIGSEGV,
              &(struct sigaction){.sa_sigaction = c_handler, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              NULL);
    if (strcmp(mode, "smash") == 0)
        start_chain(c_smash, 0);
    if (strcmp(mode, "coroutine") == 0)
        start_chain(c_switch, 0);
    if (strcmp(mode, "deep") == 0) {
        frames_left = count - 1;
        start_chain(c_deep, 64 * (size_t)count);
    }
    for (long i = 0; strcmp(mode, "many") == 0 && i < count; i++)
        start_chain(c_plain, 0);
    for (size_t i = 0; argc == 1 && i < sizeof chains / sizeof *chains; i++)
        start_chain(chains[i], 0);
    puts("ready");
    fflush(stdout);
    c_inner();
    STAY();
    return 0;
}
