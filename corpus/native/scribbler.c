/* Writes all over its memory in a known order, so that a core shows whether it is one instant.
 *
 * Step n stores n in page n * STRIDE % PAGES, or for some n discards that page. The pages are of
 * four kinds, in one range of addresses. Usage: scribbler [slowly] MIB
 * The range begins at $SCRIBBLE_AT, if that is set. */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STRIDE = 7919, DISCARD_EVERY = 37 };

static volatile uint64_t last_step;

static void map_over(char *place, size_t size, int flags, int fd)
{
    if ((fd >= 0 && ftruncate(fd, (off_t)size) != 0) ||
        mmap(place, size, PROT_READ | PROT_WRITE, flags | MAP_FIXED, fd, 0) == MAP_FAILED)
        abort();
}

/* Write tracking borrows such a thread. */
static void *wait_idly(void *unused)
{
    sem_t never;
    sem_init(&never, 0, 0);
    sem_wait(&never);
    return unused;
}

int main(int argc, char **argv)
{
    const size_t page = getpagesize(), size = strtoul(argv[argc - 1], NULL, 10) << 20;
    const size_t pages = size / page, eighth = size / 8;
    char *base = (char *)strtoul(getenv("SCRIBBLE_AT") ?: "0", NULL, 0);
    base = mmap(base, size, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | (base ? MAP_FIXED : 0), -1, 0);
    map_over(base + 5 * eighth, eighth, MAP_SHARED | MAP_ANONYMOUS, -1);
    map_over(base + 6 * eighth, eighth, MAP_SHARED, memfd_create("scribbled", 0));
    map_over(base + 7 * eighth, eighth, MAP_PRIVATE, open(".", O_TMPFILE | O_RDWR, 0600));
    pthread_t idle;
    pthread_create(&idle, NULL, wait_idly, NULL);
    for (uint64_t step = 1;; step++) {
        __asm__ volatile("" : "+r"(step)); /* The registers show the step too. */
        const size_t offset = step * STRIDE % pages * page;
        if (step % DISCARD_EVERY == 0 && offset < 5 * eighth)
            madvise(base + offset, page, MADV_DONTNEED);
        else
            *(volatile uint64_t *)(base + offset) = step;
        last_step = step;
        if (step > pages && step % 64 == 0 && argc > 2)
            usleep(1000);
        if (step == pages) {
            printf("ready %p %zu %p\n", (void *)base, pages, (void *)&last_step);
            fflush(stdout);
        }
    }
}
