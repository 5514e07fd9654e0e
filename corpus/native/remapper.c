/* Changes its mappings on order. An order is a file of that name; the answer is a line of output.
 *
 *   recommit          Maps the memory at ADDRESS anew, as a collector does, and writes "new" there.
 *   move, move-again  Maps half of another range anew, and moves the whole range with mremap. That
 *                     works only if the kernel has merged the halves into one mapping again.
 *
 * Usage: remapper ADDRESS */
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SIZE ((size_t)4 << 20)

static char *commit(char *place, size_t size, const char *text)
{
    place = mmap(place, size, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | (place ? MAP_FIXED : 0), -1, 0);
    if (place == MAP_FAILED)
        abort();
    for (size_t at = 0; at < size; at += (size_t)getpagesize())
        memcpy(place + at, text, strlen(text) + 1);
    return place;
}

/* It grows too, since newer kernels can move several mappings at once if it does not. */
static bool move(char *range)
{
    commit(range + SIZE / 2, SIZE / 2, "half");
    return mremap(range, SIZE, 2 * SIZE, MREMAP_MAYMOVE) != MAP_FAILED;
}

static void answer(const char *order, bool done)
{
    printf("%s: %s\n", order, done ? "done" : strerror(errno));
    fflush(stdout);
}

int main(int argc, char **argv)
{
    char *heap = commit((char *)strtoul(argv[argc - 1], NULL, 0), SIZE, "old");
    char *first = commit(NULL, SIZE, "first"), *second = commit(NULL, SIZE, "second");
    answer("ready", true);
    for (;; usleep(5000)) {
        if (unlink("recommit") == 0)
            answer("recommit", commit(heap, SIZE, "new") == heap);
        if (unlink("move") == 0)
            answer("move", move(first));
        if (unlink("move-again") == 0)
            answer("move-again", move(second));
    }
}
