/* Single-steps a native program from its first instruction, and keeps its true call stack by
 * watching calls and returns. At each new instruction the unwinder must give that same stack.
 *
 * usage: shadow PROGRAM [ARGUMENT...]
 * Prints "whole", "short" or "wrong" for each instruction, with the place and where it went astray.
 */
#include "base/addrmap.h"
#include "native/native.h"
#include "proc/proc.h"
#include "process/module_list.h"

#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

enum { MAX_CALL_SIZE = 8 };

struct call {
    uint64_t pc, sp; /* Where it returns to. */
};

struct stepped {
    pid_t tid;
    VEC(struct call) calls;
    struct registers last;
    bool takes_signal;
};

struct shadow {
    const struct arch *arch;
    pid_t pid, reader;
    struct target *target;
    struct unwinder *unwinder;
    struct arena names;
    struct addrmap seen;
    VEC(struct stepped) threads;
};

static size_t read_memory(void *source, uint64_t address, void *out, size_t size)
{
    const struct shadow *shadow = source;
    const ssize_t got = process_vm_readv(shadow->reader, &(struct iovec){out, size}, 1,
                                         &(struct iovec){(void *)address, size}, 1, 0);
    return (size_t)MAX(got, 0);
}

static int open_mapped(void *context, const struct mapping *mapping)
{
    (void)context;
    return open(mapping->path, O_RDONLY | O_CLOEXEC);
}

/* `target_open_process` is for processes that nobody traces. */
static void reopen(struct shadow *shadow)
{
    native_close(shadow->unwinder);
    target_close(shadow->target);
    AUTO_FREE char *path = xasprintf("/proc/%d", shadow->pid);
    AUTO_CLOSE const int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const struct proc proc = {shadow->pid,    folder, -1, shadow->arch, (uint64_t)getpagesize(),
                              .nested = false};
    struct target *target = shadow->target = xcalloc(1, sizeof *target);
    struct proc_facts facts = {0};
    proc_read_mappings(&proc, &target->arena, &target->mappings);
    proc_read_facts(&proc, &target->arena, &facts);
    target->arch = shadow->arch;
    target->page_size = proc.page_size;
    target->auxv = facts.auxv;
    target->memory = (struct memory){read_memory, shadow, target->arch->word_size};
    modules_discover(
        target, &(struct module_sources){.memory = target->memory, .open_mapped = open_mapped});
    shadow->unwinder = native_open(target, &(struct native_options){0});
}

static const struct arch *arch_of(const char *program)
{
    Elf32_Ehdr header;
    AUTO_CLOSE const int fd = open(program, O_RDONLY | O_CLOEXEC);
    if (read(fd, &header, sizeof header) != sizeof header)
        err(1, "%s", program);
    return arch_find(header.e_machine, header.e_ident[EI_CLASS]);
}

static void print_place(struct shadow *shadow, uint64_t pc, bool interrupted)
{
    frame_list frames = {0};
    shadow->unwinder->describe(shadow->unwinder->self, pc, interrupted, false, &shadow->names,
                               &frames);
    const struct source_frame *frame = VEC_LAST(&frames);
    printf(" %s`%s+%#" PRIx64, frame->module ? lbasename(frame->module) : "",
           frame->function ? frame->function : "", frame->offset);
    VEC_FREE(&frames);
}

static void check(struct shadow *shadow, const struct stepped *thread)
{
    struct registers frame = thread->last;
    struct unwind_step step;
    size_t depth = thread->calls.count;
    bool interrupted = true;
    for (;; depth--) {
        shadow->unwinder->step(shadow->unwinder->self, &frame, interrupted, &step);
        if (step.result != UNWIND_CALLER || !depth ||
            step.caller.pc != thread->calls.items[depth - 1].pc)
            break;
        frame = step.caller;
        interrupted = step.signal_frame;
    }
    const bool is_whole = step.result == UNWIND_END && !depth;
    fputs(is_whole ? "whole" : step.result == UNWIND_LOST ? "short" : "wrong", stdout);
    print_place(shadow, thread->last.pc, true);
    if (!is_whole)
        print_place(shadow, frame.pc, interrupted);
    putchar('\n');
}

static void follow_calls(const struct target *target, struct stepped *thread,
                         const struct registers *now)
{
    const uint64_t word = target->arch->word_size;
    const uint64_t sp = now->values[target->arch->sp],
                   last_sp = thread->last.values[target->arch->sp];
    const uint64_t top = memory_word_or_zero(&target->memory, sp);
    if (thread->takes_signal)
        VEC_PUSH(&thread->calls, (struct call){thread->last.pc, last_sp});
    if (thread->takes_signal ||
        (sp == last_sp - word && top - thread->last.pc - 1 < MAX_CALL_SIZE && top != now->pc))
        VEC_PUSH(&thread->calls, (struct call){top, sp + word});
    else if (now->pc == target_auxv(target, AT_ENTRY))
        thread->calls.count = 0;
    else if (thread->calls.count && now->pc == VEC_LAST(&thread->calls)->pc &&
             sp >= VEC_LAST(&thread->calls)->sp)
        thread->calls.count--;
    thread->takes_signal = false;
    thread->last = *now;
}

static void observe(struct shadow *shadow, struct stepped *thread)
{
    uint8_t general[512];
    struct iovec bytes = {general, sizeof general};
    if (ptrace(PTRACE_GETREGSET, thread->tid, (void *)NT_PRSTATUS, &bytes) != 0)
        return;
    shadow->reader = thread->tid;
    struct thread state = {.general = {general, bytes.iov_len}};
    arch_decode_thread(shadow->target->arch, &state);
    const struct registers *now = &state.registers;
    const struct mapping *code = mappings_find(&shadow->target->mappings, now->pc);
    if (!code || !code->executable ||
        !mappings_find(&shadow->target->mappings, now->values[shadow->target->arch->sp]))
        reopen(shadow);
    follow_calls(shadow->target, thread, now);
    const uint64_t key = now->pc * 2 + (thread->tid == shadow->pid);
    if (!addrmap_find(&shadow->seen, key)) {
        addrmap_add(&shadow->seen, key, 0);
        check(shadow, thread);
    }
}

static struct stepped *thread_of(struct shadow *shadow, pid_t tid)
{
    VEC_EACH (thread, &shadow->threads)
        if (thread->tid == tid)
            return thread;
    VEC_PUSH(&shadow->threads, (struct stepped){.tid = tid});
    return VEC_LAST(&shadow->threads);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: shadow PROGRAM [ARGUMENT...]");
    struct shadow shadow = {.arch = arch_of(argv[1])};
    shadow.pid = shadow.reader = fork();
    if (!shadow.pid) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execv(argv[1], argv + 1);
        err(1, "%s", argv[1]);
    }
    int status = 0;
    for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) > 0;) {
        if (!WIFSTOPPED(status))
            continue;
        if (!shadow.target) {
            ptrace(PTRACE_SETOPTIONS, tid, NULL, (void *)(PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL));
            reopen(&shadow);
        }
        struct stepped *thread = thread_of(&shadow, tid);
        const int signal = WSTOPSIG(status);
        observe(&shadow, thread);
        thread->takes_signal = signal != SIGTRAP && signal != SIGSTOP;
        ptrace(PTRACE_SINGLESTEP, tid, NULL, (void *)(intptr_t)(thread->takes_signal ? signal : 0));
    }
    VEC_EACH (thread, &shadow.threads)
        VEC_FREE(&thread->calls);
    VEC_FREE(&shadow.threads);
    addrmap_free(&shadow.seen);
    arena_free(&shadow.names);
    native_close(shadow.unwinder);
    target_close(shadow.target);
    return status != 0;
}
