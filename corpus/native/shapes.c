/* Processes of the shapes that make a capture hard. Usage: shapes SHAPE [COUNT]
 *
 * It prints "NAME ADDRESS" for each place of interest. A marked place holds "<NAME>". */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define PRIVATE (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
#define SHARED (MAP_SHARED | MAP_ANONYMOUS)

static size_t page, count;
static atomic_long signals_received;

static char *map(size_t size, int flags, int fd)
{
    char *place = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (place == MAP_FAILED)
        abort();
    return place;
}

static char *show(const char *name, char *place)
{
    printf("%s %p\n", name, (void *)place);
    return place;
}

static char *mark(const char *name, char *place)
{
    sprintf(place, "<%s>", name);
    return show(name, place);
}

static void ready(void)
{
    puts("ready");
    fflush(stdout);
}

static void *rest(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static pthread_t spawn(void *(*run)(void *))
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, MIB / 4);
    pthread_t thread;
    if (pthread_create(&thread, &small, run, NULL) != 0)
        abort();
    return thread;
}

static void plain(void)
{
    spawn(rest);
    static void *volatile kept;
    kept = malloc(64);
    mark("heap", kept);
    mprotect(mark("protected", map(page, PRIVATE, -1)), page, PROT_NONE);
    madvise(mark("secret", map(page, PRIVATE, -1)), page, MADV_DONTDUMP);
    const int file = open("mapped", O_CREAT | O_RDWR, 0600);
    dprintf(file, "<file>");
    show("file", map(page, MAP_PRIVATE, file));
    memset(map(count * MIB + page, PRIVATE, -1), 'x', count * MIB);
}

static void zeros(void)
{
    map(count * MIB, PRIVATE | MAP_POPULATE, -1);
}

static void reservation(void)
{
    const size_t size = count << 30;
    mark("middle", map(size, PRIVATE, -1) + size / 2);
    mprotect(map(size, PRIVATE, -1), size, PROT_NONE);
}

/* Each page of the first range is a mapping, and each of the second a segment. */
static void mappings(void)
{
    char *dense = map(count * page, PRIVATE, -1), *sparse = map(count / 10 * 3 * MIB, PRIVATE, -1);
    mark("last", dense + (count - 1) * page);
    for (size_t i = 0; i < count; i += 2)
        mprotect(dense + i * page, page, PROT_READ);
    for (size_t i = 0; i < count / 10; i++)
        sparse[i * 3 * MIB] = 1;
    mark("sparse", sparse + (count / 10 - 1) * 3 * MIB);
}

/* It has data that is in none of our page tables, and a memfd that is mapped three times. */
static void shared(void)
{
    madvise(mark("unmapped", map(256 * MIB, SHARED, -1) + 100 * MIB), page, MADV_DONTNEED);
    const int memfd = memfd_create("views", 0);
    if (ftruncate(memfd, 16 * MIB) != 0)
        abort();
    mark("view", memset(map(16 * MIB, MAP_SHARED, memfd), 'x', 16 * MIB));
    show("second", map(16 * MIB, MAP_SHARED, memfd));
    show("third", map(16 * MIB, MAP_SHARED, memfd));
}

static void huge(void)
{
    char *place = map(8 * MIB, PRIVATE, -1);
    madvise(place, 8 * MIB, MADV_HUGEPAGE);
    mark("huge", place + 4 * MIB);
}

static void forked(void)
{
    mark("inherited", memset(map(32 * MIB, PRIVATE, -1), 'x', 32 * MIB));
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        rest(NULL);
    }
}

static void threads(void)
{
    for (size_t i = 0; i < count; i++)
        spawn(rest);
}

static void *use_a_mapping(void *unused)
{
    const size_t size = (1 + random() % 64) * page;
    munmap(memset(map(size, PRIVATE, -1), 'x', size), size);
    return unused;
}

static void *spawn_forever(void *unused)
{
    for (;;)
        pthread_join(spawn(use_a_mapping), NULL);
    return unused;
}

static void churn(void)
{
    plain();
    spawn(spawn_forever);
    spawn(spawn_forever);
}

static void leaderless(void)
{
    plain();
    ready();
    pthread_exit(NULL);
}

/* The parent of a vfork sleeps uninterruptibly until its child is gone. */
static void *wait_for_vfork(void *unused)
{
    /* A child that never calls exec keeps its parent in uninterruptible sleep. */
    /* NOLINTBEGIN */
    if (vfork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        rest(NULL);
    }
    /* NOLINTEND */
    return unused;
}

static void stuck(void)
{
    plain();
    spawn(wait_for_vfork);
}

static void undumpable(void)
{
    prctl(PR_SET_DUMPABLE, 0);
}

static void count_signal(int signal)
{
    signals_received += signal != 0;
}

/* Raises signals without end, and says so if one is lost. */
static void *raise_forever(void *unused)
{
    for (long raised = 1;; raised++) {
        raise(SIGUSR2);
        if (signals_received != raised)
            puts("lost a signal"), fflush(stdout), signals_received = raised;
    }
    return unused;
}

static void signals(void)
{
    plain();
    signal(SIGUSR2, count_signal);
    spawn(raise_forever);
}

static void answer(int signal)
{
    (void)!write(STDOUT_FILENO, "answer\n", signal ? 7 : 0);
}

int main(int argc, char **argv)
{
#define SHAPE(name)                                                                                \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*make)(void);
    } shapes[] = {SHAPE(plain),  SHAPE(zeros),      SHAPE(reservation), SHAPE(mappings),
                  SHAPE(shared), SHAPE(huge),       SHAPE(forked),      SHAPE(threads),
                  SHAPE(churn),  SHAPE(leaderless), SHAPE(stuck),       SHAPE(undumpable),
                  SHAPE(signals)};
    page = getpagesize();
    count = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;
    signal(SIGUSR1, answer);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        if (argc > 1 && strcmp(argv[1], shapes[i].name) == 0) {
            shapes[i].make();
            ready();
            rest(NULL);
        }
    return 2;
}
