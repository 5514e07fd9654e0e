/* Goes past a limit. Usage: excess frames | excess modules LIBRARY */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FRAMES = 1100000, STACK_SIZE = 64 << 20, MODULES = 16400, MODULE_SIZE = 32768 };

static void *rest(void)
{
    puts("ready");
    fflush(stdout);
    pause();
    return NULL;
}

__attribute__((noinline)) static void *descend(void *depth)
{
    void *volatile result = depth ? descend((char *)depth - 1) : rest();
    return result;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "frames") == 0) {
        pthread_t thread;
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, STACK_SIZE);
        return pthread_create(&thread, &attributes, descend, (void *)FRAMES) ||
               pthread_join(thread, NULL);
    }
    const int fd = argc == 3 ? open(argv[2], O_RDONLY) : -1;
    for (int i = 0; i < MODULES; i++)
        if (mmap(NULL, MODULE_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
            return 1;
    rest();
}
