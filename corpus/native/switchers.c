/* Healthy threads that rest on stacks of their own making, as coroutine libraries do. x86-64 only.
 *
 * "zero-base" and "data-base" jump to a stack that begins with that word for a return address.
 * "called-high" and "called-low" call onto a stack above or below their own, with CFI that says so.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

enum { STACK_WORDS = 4096 };

static sem_t resting;
static _Alignas(16) uintptr_t low_stacks[3][STACK_WORDS];

void jump_to_stack(void (*function)(void), void *top, uintptr_t return_address);
void call_on_stack(void (*function)(void), void *top);
__asm__(".text\n"
        ".type jump_to_stack, @function\n"
        "jump_to_stack: mov %rsi, %rsp; push %rdx; jmp *%rdi\n"
        ".size jump_to_stack, . - jump_to_stack\n"
        ".type call_on_stack, @function\n"
        "call_on_stack: .cfi_startproc\n"
        "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
        "mov %rsi, %rsp; call *%rdi\n"
        "leave; .cfi_def_cfa %rsp, 8; ret; .cfi_endproc\n"
        ".size call_on_stack, . - call_on_stack\n");

static void coroutine(void)
{
    sem_post(&resting);
    for (;;)
        pause();
}

static void *zero_base(void *top)
{
    jump_to_stack(coroutine, top, 0);
    return NULL;
}

static void *data_base(void *top)
{
    jump_to_stack(coroutine, top, (uintptr_t)&resting);
    return NULL;
}

static void *caller(void *top)
{
    call_on_stack(coroutine, top);
    return NULL;
}

static void start(const char *name, void *(*function)(void *), uintptr_t *stack)
{
    pthread_t thread;
    pthread_create(&thread, NULL, function, stack + STACK_WORDS);
    pthread_setname_np(thread, name);
    sem_wait(&resting);
}

int main(void)
{
    _Alignas(16) uintptr_t high_stack[STACK_WORDS];
    sem_init(&resting, 0, 0);
    start("zero-base", zero_base, low_stacks[0]);
    start("data-base", data_base, low_stacks[1]);
    start("called-low", caller, low_stacks[2]);
    start("called-high", caller, high_stack);
    puts("ready");
    fflush(stdout);
    for (;;)
        pause();
}
