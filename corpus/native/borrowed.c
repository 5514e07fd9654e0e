/* Its main thread waits on a futex with known values in its registers. After each SIGUSR1 it says
 * whether those, its signal mask and its alternate stack are intact. x86-64 only. */
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static volatile int woken;

static void *wake_on_signal(void *signals)
{
    for (int signal; sigwait(signals, &signal) == 0;) {
        woken = 1;
        syscall(SYS_futex, &woken, FUTEX_WAKE, 1);
    }
    return NULL;
}

static int wait_with_known_registers(void)
{
    const uint64_t before[4] = {1, 2, 3, 4};
    uint64_t after[4] = {0}, result = SYS_futex;
    const volatile int *address = &woken;
    register uint64_t timeout __asm__("r10") = 0, kept __asm__("r15") = 15;
    __asm__ volatile("vmovdqu %[before], %%ymm9; syscall; vmovdqu %%ymm9, %[after]"
                     : "+a"(result), "+D"(address), "+r"(kept), [after] "=m"(after)
                     : "S"(FUTEX_WAIT), "d"(0), "r"(timeout), [before] "m"(before)
                     : "rcx", "r11", "xmm9", "memory");
    return woken && address == &woken && kept == 15 && memcmp(before, after, sizeof after) == 0;
}

int main(void)
{
    static char room[1 << 16];
    static sigset_t signals, mask;
    stack_t stack = {room, 0, sizeof room};
    sigaltstack(&stack, NULL);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_SETMASK, &signals, NULL);
    pthread_t waker;
    pthread_create(&waker, NULL, wake_on_signal, &signals);
    for (const char *line = "ready";; woken = 0) {
        puts(line);
        fflush(stdout);
        const int intact = wait_with_known_registers();
        pthread_sigmask(SIG_BLOCK, NULL, &mask);
        sigaltstack(NULL, &stack);
        line = intact && stack.ss_sp == room && memcmp(&mask, &signals, 8) == 0 ? "answer: intact"
                                                                                : "answer: damaged";
    }
}
