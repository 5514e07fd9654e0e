/* The smallest program worth a core. */
#include <stdio.h>
#include <unistd.h>

__attribute__((noinline)) static int nap(void)
{
    return pause() + 1;
}

int main(void)
{
    puts("ready");
    fflush(stdout);
    return nap() + 1;
}
