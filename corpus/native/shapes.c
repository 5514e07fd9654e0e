/* Processes of the shapes that make a capture hard. Usage: shapes SHAPE [COUNT | FILE...]
 *
 * It prints "NAME ADDRESS" for each place of interest. A marked place holds "<NAME>". */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define PRIVATE (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
#define SHARED (MAP_SHARED | MAP_ANONYMOUS)

enum { GUARD_INSTALL = 102 }; /* MADV_GUARD_INSTALL, which older headers lack. */

static size_t page, count;
static char **arguments;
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

/* Maps each file three times. The places of the first are private0, written0 and shared0. */
static void files(void)
{
    for (int i = 0; arguments[i + 2]; i++) {
        const int file = open(arguments[i + 2], O_RDWR);
        printf("private%d %p\n", i, (void *)map(page, MAP_PRIVATE, file));
        printf("shared%d %p\n", i, (void *)map(page, MAP_SHARED, file));
        printf("written%d %p\n", i, memcpy(map(page, MAP_PRIVATE, file), "<written>", 10));
        close(file);
    }
}

static void read_only(void)
{
    for (int i = 0; arguments[i + 2]; i++)
        printf("read_only%d %p\n", i,
               mmap(NULL, page, PROT_READ, MAP_PRIVATE, open(arguments[i + 2], O_RDONLY), 0));
}

static sigset_t block_request(void)
{
    sigset_t request;
    sigemptyset(&request);
    sigaddset(&request, SIGUSR2);
    sigprocmask(SIG_BLOCK, &request, NULL);
    return request;
}

static void await_request(void)
{
    const sigset_t request = block_request();
    ready();
    while (sigwaitinfo(&request, NULL) < 0)
        ;
}

/* These two shapes act on SIGUSR2. */
static void late_secret(void)
{
    char *secret = mark("late", map(page, SHARED, -1));
    await_request();
    madvise(secret, page, MADV_DONTDUMP);
    answer(SIGUSR2);
}

static void *exec_on_request(void *unused)
{
    await_request();
    execlp("sh", "sh", "-c", "echo answer; exec sleep 1000", NULL);
    return unused;
}

static void replaced(void)
{
    block_request();
    spawn(rest);
    pthread_join(spawn(exec_on_request), NULL);
}

static void endless_environment(void)
{
    char *place = map(count << 30, PRIVATE, -1);
    const uintptr_t low = (uintptr_t)place;
    struct prctl_mm_map layout = {low,
                                  low + 1,
                                  low,
                                  low + 1,
                                  low,
                                  low,
                                  low,
                                  low,
                                  low,
                                  low,
                                  .env_end = low + (count << 30),
                                  .exe_fd = ~0U};
    if (prctl(PR_SET_MM, PR_SET_MM_MAP, &layout, sizeof layout, 0) != 0)
        exit(1);
}

/* One page in each MiB. */
static void scattered(void)
{
    char *place = map(count * MIB, PRIVATE, -1);
    madvise(place, count * MIB, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < count; i++)
        place[i * MIB] = 1;
}

/* Answers when SIGUSR2 interrupts its wait. */
static void interruptible(void)
{
    sem_t never;
    sem_init(&never, 0, 0);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = count_signal}, NULL);
    ready();
    while (sem_wait(&never) != 0)
        answer(SIGUSR2);
}

static void *run_coroutine(void *stack)
{
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){stack, 0, MIB / 16};
    makecontext(&context, interruptible, 0);
    setcontext(&context);
    return NULL;
}

/* Its stack has a neighbour below it, in a mapping that has a guard as a thread's stack does. */
static void coroutine(void)
{
    char *arena = map(MIB, PRIVATE, -1);
    mprotect(arena, page, PROT_NONE);
    run_coroutine(arena + MIB / 2);
}

/* A thread's stack is the whole mapping, and the thread runs at its bottom. */
static void span_with_thread(char *place, size_t size)
{
    pthread_attr_t own;
    pthread_attr_init(&own);
    pthread_attr_setstack(&own, place, size);
    pthread_t thread;
    pthread_create(&thread, &own, run_coroutine, place);
    rest(NULL);
}

static void long_stack(void)
{
    span_with_thread(map(count << 30, PRIVATE, -1), count << 30);
}

/* Newer C libraries guard a stack without a mapping. */
static void marker_guarded(void)
{
    char *place = map(2 * MIB, PRIVATE, -1);
    mark("neighbour", place + MIB / 2);
    if (madvise(place + MIB - page, page, GUARD_INSTALL) != 0)
        exit(1);
    span_with_thread(place, 2 * MIB);
}

/* The kernel makes a thread to poll the ring. */
static void io_thread(void)
{
    unsigned parameters[30] = {[2] = 2}; /* IORING_SETUP_SQPOLL */
    if (syscall(SYS_io_uring_setup, 1, parameters) < 0)
        exit(1);
}

static void hugetlb(void)
{
    const int flags = MAP_HUGETLB | MAP_NORESERVE;
    mark("private", map(8 * MIB, PRIVATE | flags, -1) + 2 * MIB);
    mark("shared", map(8 * MIB, SHARED | flags, -1) + 2 * MIB);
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
    } shapes[] = {SHAPE(plain),       SHAPE(zeros),          SHAPE(reservation),
                  SHAPE(mappings),    SHAPE(shared),         SHAPE(huge),
                  SHAPE(forked),      SHAPE(threads),        SHAPE(churn),
                  SHAPE(leaderless),  SHAPE(stuck),          SHAPE(undumpable),
                  SHAPE(signals),     SHAPE(files),          SHAPE(read_only),
                  SHAPE(late_secret), SHAPE(replaced),       SHAPE(endless_environment),
                  SHAPE(scattered),   SHAPE(interruptible),  SHAPE(coroutine),
                  SHAPE(long_stack),  SHAPE(marker_guarded), SHAPE(io_thread),
                  SHAPE(hugetlb)};
    arguments = argv;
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
