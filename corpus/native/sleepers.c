/* Threads in system calls that a ptrace stop disturbs. Each disturbance prints a line "harmed".
 *
 *   sleepers still                   One thread for each call. All finish once a file `go` exists.
 *   sleepers moving KIND SIZE NAP [REST]
 *                                    Writes SIZE bytes again and again to a pipe, unix or tcp
 *                                    socket. Another process reads 64 KiB every NAP microseconds.
 *                                    The writer computes for REST microseconds between writes,
 *                                    or sleeps if that is negative.
 *   sleepers late                    One write, which its peer lets end once a pause has begun.
 *   sleepers polling                 Threads go in and out of epoll_wait as fast as they can.
 *   sleepers crowd COUNT [epoll]     That many idle threads. */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#if __has_attribute(noipa)
#define KEPT __attribute__((noipa))
#else
#define KEPT __attribute__((noinline, used))
#endif

enum { SIZE = 8 << 20, TTY_SIZE = 1 << 18, PIECE = 1 << 16, HOUR = 3600, BALLAST = 32 << 20 };

static char data[SIZE];

struct sleeper {
    const char *name, *channel;
    long (*call)(int fd);
    long expected;
    enum { DRAIN, FEED, SIGNAL } ending;
    int fds[2]; /* The peer's end, then the sleeper's. */
    pthread_t thread;
};

static void open_channel(const char *kind, int *fds)
{
    if (strcmp(kind, "pipe") == 0) {
        if (pipe(fds) != 0)
            abort();
    } else if (strcmp(kind, "unix") == 0) {
        socketpair(AF_UNIX, SOCK_STREAM, 0, fds);
    } else if (strcmp(kind, "tty") == 0) {
        struct termios raw = {0};
        unlockpt(fds[0] = posix_openpt(O_RDWR | O_NOCTTY));
        fds[1] = open(ptsname(fds[0]), O_RDWR | O_NOCTTY);
        cfmakeraw(&raw);
        tcsetattr(fds[1], TCSANOW, &raw);
    } else {
        struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
        socklen_t size = sizeof address;
        const int listener = socket(AF_INET, SOCK_STREAM, 0), buffer = PIECE;
        fds[1] = socket(AF_INET, SOCK_STREAM, 0);
        setsockopt(fds[1], SOL_SOCKET, SO_SNDBUF, &buffer, sizeof buffer);
        if (bind(listener, (void *)&address, size) || listen(listener, 1) ||
            getsockname(listener, (void *)&address, &size) ||
            connect(fds[1], (void *)&address, size))
            abort();
        fds[0] = accept(listener, NULL, NULL);
    }
}

/* The sums keep these from being tail calls. */
static volatile long zero;

KEPT static long in_write(int fd)
{
    return write(fd, data, SIZE) + zero;
}

KEPT static long in_tty_write(int fd)
{
    return write(fd, data, TTY_SIZE) + zero;
}

KEPT static long in_writev(int fd)
{
    return writev(fd, (struct iovec[]){{data, SIZE / 2}, {data, SIZE / 2}}, 2) + zero;
}

KEPT static long in_send(int fd)
{
    return send(fd, data, SIZE, 0) + zero;
}

KEPT static long in_sendmsg(int fd)
{
    struct iovec all = {data, SIZE};
    return sendmsg(fd, &(struct msghdr){.msg_iov = &all, .msg_iovlen = 1}, 0) + zero;
}

KEPT static long in_sendfile(int fd)
{
    const int file = memfd_create("zeros", 0);
    return ftruncate(file, SIZE) + sendfile(fd, file, NULL, SIZE);
}

KEPT static long in_splice(int fd)
{
    int full[2];
    open_channel("pipe", full);
    const long size = fcntl(full[1], F_SETPIPE_SZ, 1 << 20);
    return write(full[1], data, (size_t)size) - size +
           splice(full[0], NULL, fd, NULL, (size_t)size, 0);
}

KEPT static long in_recv_all(int fd)
{
    char two[2];
    return recv(fd, two, sizeof two, MSG_WAITALL) + zero;
}

KEPT static long in_timed_recv(int fd)
{
    char one;
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){HOUR, 0}, sizeof(struct timeval));
    return recv(fd, &one, 1, 0) + zero;
}

static int watch(int fd)
{
    const int poller = epoll_create1(0);
    epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
    return poller;
}

KEPT static long in_epoll(int fd)
{
    return epoll_wait(watch(fd), &(struct epoll_event){0}, 1, -1) + zero;
}

KEPT static long in_timed_epoll(int fd)
{
    return epoll_wait(watch(fd), &(struct epoll_event){0}, 1, HOUR * 1000) + zero;
}

KEPT static long in_sigwait(int fd)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    return sigtimedwait(&set, NULL, NULL) + zero * fd;
}

/* Its size is not in the code, and it holds the dead frames of the calls before. */
KEPT static long in_alloca(int fd)
{
    char *volatile room = __builtin_alloca(3000 + (size_t)zero);
    return write(fd, data, SIZE) + zero * (room != NULL);
}

KEPT static long under_alloca(int fd)
{
    char text[200000]; /* More than is kept of a stack whose end is unknown. */
    snprintf(text, sizeof text, "%f", (double)fd);
    return in_alloca(fd) + zero;
}

KEPT static void *run_sleeper(void *argument)
{
    const struct sleeper *sleeper = argument;
    prctl(PR_SET_NAME, sleeper->name);
    const long result = sleeper->call(sleeper->fds[1]);
    printf("%s %s: %ld\n", result == sleeper->expected ? "whole" : "harmed", sleeper->name, result);
    return NULL;
}

static void *drain(void *fd)
{
    static char sink[PIECE];
    while (read(*(int *)fd, sink, sizeof sink) > 0)
        continue;
    return NULL;
}

static void feed(int fd)
{
    if (write(fd, "x", 1) != 1)
        abort();
}

static void still(void)
{
    static struct sleeper all[] = {
        {"write", "pipe", in_write, SIZE, DRAIN},
        {"write", "unix", in_write, SIZE, DRAIN},
        {"tty_write", "tty", in_tty_write, TTY_SIZE, DRAIN},
        {"writev", "unix", in_writev, SIZE, DRAIN},
        {"send", "tcp", in_send, SIZE, DRAIN},
        {"sendmsg", "unix", in_sendmsg, SIZE, DRAIN},
        {"sendfile", "tcp", in_sendfile, SIZE, DRAIN},
        {"splice", "unix", in_splice, 1 << 20, DRAIN},
        {"alloca", "pipe", under_alloca, SIZE, DRAIN},
        {"recv_all", "unix", in_recv_all, 2, FEED},
        {"timed_recv", "unix", in_timed_recv, 1, FEED},
        {"epoll", "unix", in_epoll, 1, FEED},
        {"timed_epoll", "unix", in_timed_epoll, 1, FEED},
        {"sigwait", "unix", in_sigwait, SIGUSR1, SIGNAL},
    };
    struct sleeper *const end = all + sizeof all / sizeof *all;
    for (struct sleeper *each = all; each < end; each++) {
        open_channel(each->channel, each->fds);
        if (each->call == in_recv_all)
            feed(each->fds[0]);
        pthread_create(&each->thread, NULL, run_sleeper, each);
    }
    puts("ready");
    while (access("go", F_OK) != 0)
        usleep(50000);
    for (struct sleeper *each = all; each < end; each++) {
        pthread_t peer;
        if (each->ending == DRAIN)
            pthread_create(&peer, NULL, drain, each->fds);
        else if (each->ending == FEED)
            feed(each->fds[0]);
        else
            pthread_kill(each->thread, SIGUSR1);
        pthread_join(each->thread, NULL);
    }
    puts("done");
}

static void compute(long microseconds)
{
    struct timespec start, now;
    clock_gettime(CLOCK_MONOTONIC, &start);
    do
        clock_gettime(CLOCK_MONOTONIC, &now);
    while ((now.tv_sec - start.tv_sec) * 1000000 + (now.tv_nsec - start.tv_nsec) / 1000 <
           microseconds);
}

/* After each write it counts at both ends of its ballast. In one instant the two are equal, or the
 * first is ahead by one. */
KEPT static void moving(const char *kind, long size, long nap, long rest)
{
    int fds[2];
    open_channel(kind, fds);
    if (fork() == 0) {
        close(fds[1]);
        while (read(fds[0], data, PIECE) > 0)
            if (nap)
                usleep((useconds_t)nap);
        _exit(0);
    }
    volatile uint64_t *first = memset(malloc(BALLAST), 1, BALLAST);
    volatile uint64_t *last = first + BALLAST / sizeof *first - 1;
    *first = *last = 0;
    printf("first %p\nlast %p\nready\n", (void *)first, (void *)last);
    for (;;) {
        const long result = write(fds[1], data, (size_t)size);
        if (result != size)
            printf("harmed write: %ld\n", result);
        ++*first;
        ++*last;
        if (rest > 0)
            compute(rest);
        else if (rest < 0)
            usleep((useconds_t)-rest);
    }
}

static int is_stopped(pid_t pid)
{
    char text[256] = "";
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    const int fd = open(text, O_RDONLY);
    const int stopped = read(fd, text, sizeof text - 1) > 0 && strstr(text, ") t ");
    close(fd);
    return stopped;
}

KEPT static void after_late_write(void)
{
    for (;;)
        pause();
}

static volatile uint64_t *late_first, *late_last;

KEPT static void *write_late(void *fd)
{
    const long result = write(*(int *)fd, data, 2 * PIECE);
    if (result != 2 * PIECE)
        printf("harmed write: %ld\n", result);
    ++*late_first;
    ++*late_last;
    after_late_write();
    return NULL;
}

/* The main thread is stopped first, so the peer lets a little of the pause go by. */
static void late(void)
{
    static int fds[2];
    const pid_t parent = getpid();
    open_channel("pipe", fds);
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (!is_stopped(parent))
            usleep(200);
        usleep(2000);
        drain(fds);
    }
    late_first = memset(malloc(4 * BALLAST), 1, 4 * BALLAST);
    late_last = late_first + 4 * BALLAST / sizeof *late_first - 1;
    *late_first = *late_last = 0;
    pthread_t writer;
    pthread_create(&writer, NULL, write_late, &fds[1]);
    printf("first %p\nlast %p\nready\n", (void *)late_first, (void *)late_last);
    pthread_join(writer, NULL);
}

static void *bounce(void *argument)
{
    const int *fds = argument, poller = watch(fds[0]);
    for (char byte;; feed(fds[0])) {
        while (epoll_wait(poller, &(struct epoll_event){0}, 1, -1) != 1)
            printf("harmed epoll_wait: %d\n", errno);
        if (read(fds[0], &byte, 1) != 1)
            abort();
    }
}

static void *idle(void *poller)
{
    while (poller)
        epoll_wait(*(int *)poller, &(struct epoll_event){0}, 1, -1);
    for (;;)
        pause();
}

int main(int argc, char **argv)
{
    static int fds[2];
    pthread_t thread;
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc == 2 && strcmp(argv[1], "still") == 0) {
        still();
    } else if (argc >= 5 && strcmp(argv[1], "moving") == 0) {
        moving(argv[2], atol(argv[3]), atol(argv[4]), argc > 5 ? atol(argv[5]) : 0);
    } else if (argc == 2 && strcmp(argv[1], "late") == 0) {
        late();
    } else if (argc == 2 && strcmp(argv[1], "polling") == 0) {
        open_channel("unix", fds);
        feed(fds[0]);
        pthread_create(&thread, NULL, bounce, &fds[0]);
        puts("ready");
        bounce(&fds[1]);
    } else if (argc >= 3 && strcmp(argv[1], "crowd") == 0) {
        pthread_attr_t small;
        pthread_attr_init(&small);
        pthread_attr_setstacksize(&small, 1 << 17);
        fds[0] = epoll_create1(0);
        for (long i = atol(argv[2]); i > 0; i--)
            pthread_create(&thread, &small, idle, argc > 3 ? fds : NULL);
        puts("ready");
        idle(NULL);
    }
    return 0;
}
