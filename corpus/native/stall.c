/* Preloaded into snapcore, this is a disk that stalls in the pause. Once STALL_AFTER_MIB have been
 * read in it, reading creates the file "stalled", and blocks until that is removed. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static int is_traced(pid_t pid)
{
    char text[4096];
    sprintf(text, "/proc/%d/status", pid);
    const int fd = open(text, O_RDONLY);
    const ssize_t size = read(fd, text, sizeof text - 1);
    close(fd);
    text[size > 0 ? size : 0] = '\0';
    return !strstr(text, "TracerPid:\t0");
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count,
                         const struct iovec *remote, unsigned long remote_count,
                         unsigned long flags)
{
    static atomic_long total;
    static atomic_flag created;
    __typeof__(process_vm_readv) *real = dlsym(RTLD_NEXT, "process_vm_readv");
    const ssize_t got = real(pid, local, local_count, remote, remote_count, flags);
    const long limit = atol(getenv("STALL_AFTER_MIB") ?: "0");
    if (is_traced(pid) && (atomic_fetch_add(&total, got) + got) >> 20 >= limit) {
        if (!atomic_flag_test_and_set(&created))
            close(creat("stalled", 0600));
        while (access("stalled", F_OK) == 0)
            usleep(2000);
    }
    return got;
}
