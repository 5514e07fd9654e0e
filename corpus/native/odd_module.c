/* Rests below one function, c_odd, whose unwind data or name the build decides. x86-64 only.
 *
 * -DCFI='"directives"' adds to its unwind data, -DSTART='"simple"' drops the usual beginning of
 * that, and -DNAME='"name"' renames it. -DUNSIZED gives its symbol no size. With an argument,
 * the program waits in clone instead. */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#ifndef CFI
#define CFI ""
#endif
#ifndef START
#define START ""
#endif
#ifndef NAME
#define NAME "c_odd"
#endif
#ifdef UNSIZED
#define SIZE "0"
#else
#define SIZE ". - " NAME
#endif

static inline __attribute__((always_inline)) void wait_for_a_signal(void)
{
    pause();
}

int c_rest(void *unused)
{
    puts("ready");
    fflush(stdout);
    while (!unused)
        wait_for_a_signal();
    return 0;
}

void c_odd(void) __asm__(NAME);
__asm__(".pushsection .text; .type " NAME ", @function;" NAME ": .cfi_startproc " START ";"
        "sub $8, %rsp; .cfi_def_cfa %rsp, 16;" CFI "; xor %edi, %edi; call c_rest; add $8, %rsp;"
        "ret; .cfi_endproc; .size " NAME ", " SIZE "; .popsection");

/* The parent stays in clone, with a zero where a frame pointer would be, until the child ends. */
int c_clone(int (*)(void *), void *, int, void *);
__asm__(".pushsection .text; .type c_clone, @function; c_clone: push %rbp; xor %ebp, %ebp;"
        "call clone; pop %rbp; ret; .size c_clone, . - c_clone; .popsection");

static int c_child(void *unused)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return c_rest(unused);
}

int main(int argc, char **argv)
{
    static _Alignas(16) char stack[65536];
    if (argc > 1)
        c_clone(c_child, stack + sizeof stack, CLONE_VFORK | SIGCHLD, NULL);
    c_odd();
    return !argv;
}
