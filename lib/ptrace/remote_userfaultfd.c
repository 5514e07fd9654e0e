#include "ptrace/remote_userfaultfd.h"

#ifndef __x86_64__

// NOLINTNEXTLINE(readability-non-const-parameter)
int remote_userfaultfd_create(const struct proc *proc, const mapping_list *mappings,
                              uint32_t max_pause_ms, uint64_t *pause_ns, struct error *why_not)
{
    (void)proc, (void)mappings, (void)max_pause_ms, (void)pause_ns;
    error_set(why_not, "it is not an x86-64 process");
    return -1;
}

#else

#include "proc/maps.h"
#include "proc/text.h"
#include "ptrace/alarm.h"
#include "ptrace/freeze.h"
#include "ptrace/sigframe.h"

#include <elf.h>
#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum {
    RESTART_PENDING = -512,     /* ERESTARTSYS: a wait without a timeout was interrupted. */
    GET_USER_DISPATCH = 0x4211, /* PTRACE_GET_SYSCALL_USER_DISPATCH_CONFIG */
    SYSCALL_STOP = SIGTRAP | 0x80,
    INTERRUPT_STOP = SIGTRAP | PTRACE_EVENT_STOP << 8,
    SYSCALL_SIZE = 2,
    STACK_NEEDED = 32 * 1024, /* For our frame, and one of the kernel's below it. */
    MAX_LIBRARY_CODE = 16 * 1024 * 1024,
};

/* A thread that takes longer to wake is frozen, or starved of CPU. */
#define WAKING_PATIENCE (250 * NS_PER_MS)

#define CALL_AND_RETURN "\x0f\x05\xc3"                   /* syscall; ret */
#define SIGRETURN "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05" /* mov $15, %rax; syscall */

struct borrowed_thread {
    const struct proc *proc;
    uint64_t call_and_return, sigreturn;
    uint64_t deadline;
    int32_t tid;
    struct user_regs_struct stopped; /* As we found it. */
    struct sigframe_state resting;   /* About to make its interrupted call again. */
    uint64_t frame;
    int fd;
    struct error *why_not;
};

static bool memory_holds(const struct proc *proc, uint64_t address, const char *code, size_t size)
{
    char found[sizeof SIGRETURN];
    return proc_read(proc, address, found, size) == size && memcmp(found, code, size) == 0;
}

static bool code_is_in_place(const struct borrowed_thread *borrowed)
{
    return memory_holds(borrowed->proc, borrowed->call_and_return, CALL_AND_RETURN,
                        sizeof CALL_AND_RETURN - 1) &&
           memory_holds(borrowed->proc, borrowed->sigreturn, SIGRETURN, sizeof SIGRETURN - 1);
}

/* The C library is never unloaded. We search its file, to fault nothing in. */
static bool find_code(struct borrowed_thread *borrowed, const struct mapping *mapping)
{
    const char *name = mapping->path ? lbasename(mapping->path) : "";
    if (!mapping->executable || !(starts_with(name, "libc.so") || starts_with(name, "libc-2.") ||
                                  starts_with(name, "ld-musl-")))
        return false;
    const size_t size = MIN(mapping->end - mapping->start, MAX_LIBRARY_CODE);
    AUTO_CLOSE const int fd = proc_open_mapped(borrowed->proc, mapping);
    AUTO_FREE char *code = xcalloc(1, size);
    if (pread(fd, code, size, (off_t)mapping->offset) <= 0)
        return false;
    const char *call = memmem(code, size, CALL_AND_RETURN, sizeof CALL_AND_RETURN - 1);
    const char *sigreturn = memmem(code, size, SIGRETURN, sizeof SIGRETURN - 1);
    if (!call || !sigreturn)
        return false;
    borrowed->call_and_return = mapping->start + (uint64_t)(call - code);
    borrowed->sigreturn = mapping->start + (uint64_t)(sigreturn - code);
    return true;
}

/* Each of these could turn our calls, or the return from them, into a fatal signal. */
static bool is_unguarded(const struct proc *proc, int32_t tid, struct error *why_not)
{
    AUTO_FREE char *status = proc_text_read(proc->directory, "task/%d/status", tid);
    if (!status || proc_text_number(status, "Seccomp:", 10))
        return error_set(why_not, "it has a seccomp filter");
    return !starts_with(proc_text_field(status, "x86_Thread_features:"), "shstk") ||
           error_set(why_not, "it has a shadow stack");
}

/* A coroutine's stack may have other data just below it. A thread's own is the main stack, or lies
 * between a guard and the thread's storage. */
static bool has_spare_stack(const mapping_list *mappings, const struct user_regs_struct *registers)
{
    const struct mapping *stack = mappings_find(mappings, registers->rsp);
    return stack && mapping_looks_like_stack(stack, stack > mappings->items ? stack - 1 : NULL) &&
           (mapping_is_main_stack(stack) ||
            (registers->fs_base > registers->rsp && registers->fs_base < stack->end)) &&
           registers->rsp - stack->start >= STACK_NEEDED;
}

static int stop_code(int32_t tid)
{
    siginfo_t info;
    return ptrace(PTRACE_GETSIGINFO, tid, NULL, &info) == 0 ? info.si_code : 0;
}

/* An untimed futex wait can be left and entered again without anyone noticing. */
static bool choose(struct borrowed_thread *borrowed, const mapping_list *mappings,
                   const struct thread *thread)
{
    struct sigframe_state *state = &borrowed->resting;
    struct user_regs_struct *registers = &state->registers;
    const int32_t tid = borrowed->tid = thread->host_tid;
    if (thread->no_registers)
        return false;
    memcpy(registers, thread->general.data, sizeof *registers);
    const uint32_t operation = (uint32_t)registers->rsi & (uint32_t)FUTEX_CMD_MASK;
    uint64_t dispatch[4];
    struct error guard;
    if (registers->orig_rax != SYS_futex || (int64_t)registers->rax != RESTART_PENDING ||
        (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET) ||
        !has_spare_stack(mappings, registers) || stop_code(tid) != INTERRUPT_STOP ||
        !is_unguarded(borrowed->proc, tid, &guard) ||
        syscall(SYS_ptrace, GET_USER_DISPATCH, tid, sizeof dispatch, dispatch) != 0 ||
        dispatch[0] ||
        ptrace(PTRACE_GETSIGMASK, tid, sizeof state->signal_mask, &state->signal_mask) != 0)
        return false;
    borrowed->stopped = *registers;
    registers->rip -= SYSCALL_SIZE;
    registers->rax = SYS_futex;
    registers->orig_rax = UINT64_MAX;
    state->xstate = thread_regset(thread, NT_X86_XSTATE);
    return true;
}

static bool plant_frame(struct borrowed_thread *borrowed)
{
    AUTO_VEC byte_buffer frame = {0};
    const uint64_t top = borrowed->resting.registers.rsp - borrowed->proc->arch->red_zone;
    borrowed->frame = sigframe_build(&borrowed->resting, borrowed->sigreturn, top, &frame);
    const struct iovec local = {frame.items, frame.count};
    const struct iovec remote = {(void *)borrowed->frame, frame.count};
    return borrowed->frame &&
           process_vm_writev(borrowed->tid, &local, 1, &remote, 1, 0) == (ssize_t)frame.count;
}

static bool set_registers(const struct borrowed_thread *borrowed,
                          const struct user_regs_struct *registers)
{
    return ptrace(PTRACE_SETREGS, borrowed->tid, NULL, registers) == 0;
}

static bool set_signal_mask(const struct borrowed_thread *borrowed, uint64_t mask)
{
    return ptrace(PTRACE_SETSIGMASK, borrowed->tid, sizeof mask, &mask) == 0;
}

/* `entered`: it takes the place of a call that the thread has just entered. */
static bool prepare_call(const struct borrowed_thread *borrowed, uint64_t number, uint64_t argument,
                         bool entered)
{
    struct user_regs_struct registers = borrowed->resting.registers;
    registers.rip = borrowed->call_and_return + (entered ? SYSCALL_SIZE : 0);
    registers.rsp = borrowed->frame;
    *(entered ? &registers.orig_rax : &registers.rax) = number;
    registers.rdi = argument;
    return set_registers(borrowed, &registers);
}

/* With PTRACE_SYSCALL, the thread stops once as it enters a call, and once as it leaves. */
static bool run_to(const struct borrowed_thread *borrowed, int wanted_stop, uint64_t deadline)
{
    if (ptrace(wanted_stop == SYSCALL_STOP ? PTRACE_SYSCALL : PTRACE_CONT, borrowed->tid, NULL,
               NULL) != 0)
        return false;
    int code;
    while (!(code = stop_code(borrowed->tid)) && monotonic_ns() < deadline)
        nanosleep(&(struct timespec){.tv_nsec = 1}, NULL);
    return code == wanted_stop;
}

/* Nothing is changed until the thread has shown that it runs, by entering its own wait again. */
static bool wake(const struct borrowed_thread *borrowed)
{
    /* Without the option, a thread that we abandon in a system call stop gets a SIGTRAP. */
    return ptrace(PTRACE_SETOPTIONS, borrowed->tid, NULL, PTRACE_O_TRACESYSGOOD) == 0 &&
           run_to(borrowed, SYSCALL_STOP,
                  MIN(borrowed->deadline, monotonic_ns() + WAKING_PATIENCE));
}

/* Leaves the thread about to close its own copy. */
static bool take_descriptor(struct borrowed_thread *borrowed, int number)
{
    if (!prepare_call(borrowed, SYS_close, (uint64_t)number, false))
        return false;
    AUTO_CLOSE const int process = (int)syscall(SYS_pidfd_open, borrowed->proc->pid, 0);
    borrowed->fd = (int)syscall(SYS_pidfd_getfd, process, number, 0);
    if (borrowed->fd < 0)
        error_set(borrowed->why_not, "we cannot take a descriptor from it: %m");
    return run_to(borrowed, SYSCALL_STOP, borrowed->deadline);
}

/* It ends in the kind of stop that it began in. From there the kernel restarts the wait, or fails
 * it with EINTR if a signal has come meanwhile. */
static bool put_back(const struct borrowed_thread *borrowed)
{
    return ptrace(PTRACE_INTERRUPT, borrowed->tid, NULL, NULL) == 0 &&
           run_to(borrowed, INTERRUPT_STOP, borrowed->deadline) &&
           set_signal_mask(borrowed, borrowed->resting.signal_mask) &&
           set_registers(borrowed, &borrowed->stopped);
}

/* Whichever step fails, the thread restores itself when it is released. */
static bool make_calls(struct borrowed_thread *borrowed)
{
    struct user_regs_struct after;
    if (!prepare_call(borrowed, SYS_userfaultfd, USERFAULTFD_FLAGS, true) ||
        !set_signal_mask(borrowed, UINT64_MAX) ||
        !run_to(borrowed, SYSCALL_STOP, borrowed->deadline) ||
        ptrace(PTRACE_GETREGS, borrowed->tid, NULL, &after) != 0)
        return false;
    const int made = (int)after.rax;
    if (made < 0)
        error_set(borrowed->why_not, "it may not call userfaultfd: %s", strerror(-made));
    return (made < 0 || take_descriptor(borrowed, made)) && put_back(borrowed);
}

static void make_calls_in_thread(void *context, const thread_list *threads, uint64_t deadline)
{
    struct borrowed_thread *borrowed = context;
    borrowed->deadline = deadline;
    struct arena arena = {0};
    AUTO_VEC mapping_list mappings = {0};
    bool ready = false;
    if (proc_read_mappings(borrowed->proc, &arena, &mappings) && code_is_in_place(borrowed))
        for (size_t i = 0; i < threads->count && !ready; i++)
            ready = choose(borrowed, &mappings, &threads->items[i]) && plant_frame(borrowed);
    if (!ready) {
        error_set(borrowed->why_not, "it is stopped, or none of its threads is waiting idly");
    } else if (!wake(borrowed)) {
        error_set(borrowed->why_not, "it is frozen, or its thread was not idle after all");
    } else if (!make_calls(borrowed)) {
        error_set(borrowed->why_not, "its thread was interrupted while setting that up");
        close_pointee(&borrowed->fd);
        borrowed->fd = -1;
    }
    arena_free(&arena);
}

static bool can_run(struct borrowed_thread *borrowed, const mapping_list *mappings)
{
    if (borrowed->proc->arch->id != ARCH_X86_64)
        return error_set(borrowed->why_not, "it is not an x86-64 process");
    if (!is_unguarded(borrowed->proc, proc_live_tid(borrowed->proc), borrowed->why_not))
        return false;
    VEC_EACH (mapping, mappings)
        if (find_code(borrowed, mapping))
            return true;
    return error_set(borrowed->why_not, "it has no shared C library that we can read");
}

int remote_userfaultfd_create(const struct proc *proc, const mapping_list *mappings,
                              uint32_t max_pause_ms, uint64_t *pause_ns, struct error *why_not)
{
    struct borrowed_thread borrowed = {.proc = proc, .fd = -1, .why_not = why_not};
    if (!can_run(&borrowed, mappings))
        return -1;
    /* With the others held too, none can fork with the descriptor, or reuse its number. */
    const struct freeze_options options = {max_pause_ms, .vector_registers = true,
                                           .on_tracer = make_calls_in_thread, .context = &borrowed};
    struct arena arena = {0};
    AUTO_VEC thread_list threads = {0};
    proc_read_threads(proc, &arena, &threads);
    struct freeze *freeze = freeze_begin(proc, &options, &arena, &threads, why_not);
    if (freeze)
        *pause_ns += freeze_end(freeze);
    arena_free(&arena);
    return borrowed.fd;
}

#endif
