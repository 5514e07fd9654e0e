/* For aarch64. One thread rests below a call that is the last instruction of the program, if the
 * linker puts .last at the end. The first thread rests too. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void rest(void)
{
    puts("ready");
    fflush(stdout);
    for (;;)
        pause();
}

void *call_last(void *function);
__asm__(".pushsection .last, \"ax\"; .type call_last, @function; call_last: .cfi_startproc;"
        "stp x29, x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset 29, -16;"
        ".cfi_offset 30, -8; b 1f; .org 4092; 1: blr x0; .cfi_endproc;"
        ".size call_last, . - call_last; .popsection");

int main(void)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, call_last, (void *)rest) || pthread_join(thread, NULL);
}
