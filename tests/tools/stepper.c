/* Single-steps one thread of a JVM, and prints a JSON report at each instruction of generated code
 * that it has not seen yet, and at one in NATIVE of the others. Each burst of steps starts at a
 * yield.
 *
 * usage: stepper PID TID SEED BURSTS STEPS [NATIVE] */
#include "base/addrmap.h"
#include "live/live_process.h"
#include "native/native.h"
#include "render/render.h"
#include "stacks/stacks.h"

#include <elf.h>
#include <err.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

enum { PAGE = 4096, NATIVE_SAMPLING = 64, MAX_SKIPPED_YIELDS = 16 };
/* Every burst can land in one tight loop, so more follow until there are enough reports. */
enum { MIN_REPORTS = 100, MAX_EXTRA_BURSTS = 32 };

struct stepper {
    pid_t pid, tid;
    int pending_signal;
    unsigned seed;
    long native_sampling;
    size_t reports;
    struct addrmap seen, pages;
    struct renderer *renderer;
};

static size_t read_memory(void *source, uint64_t address, void *out, size_t size)
{
    struct stepper *stepper = source;
    size_t done = 0;
    while (done < size) {
        const uint64_t at = address + done, start = align_down(at, PAGE);
        uint8_t *page = addrmap_find(&stepper->pages, start);
        if (!page) {
            page = addrmap_add(&stepper->pages, start, PAGE + 1);
            page[PAGE] = process_vm_readv(stepper->tid, &(struct iovec){page, PAGE}, 1,
                                          &(struct iovec){(void *)start, PAGE}, 1, 0) == PAGE;
        }
        if (!page[PAGE])
            break;
        const size_t part = MIN(size - done, start + PAGE - at);
        memcpy((uint8_t *)out + done, page + (at - start), part);
        done += part;
    }
    return done;
}

/* A step over pushf saves the trap flag, and the popf then sets it for good. */
static void clear_trap_flag(pid_t tid)
{
#ifdef __x86_64__
    void *const flags = (void *)offsetof(struct user, regs.eflags);
    ptrace(PTRACE_POKEUSER, tid, flags,
           (void *)(ptrace(PTRACE_PEEKUSER, tid, flags, NULL) & ~0x100));
#else
    (void)tid;
#endif
}

static void resume(struct stepper *stepper, enum __ptrace_request request)
{
    int status;
    if (ptrace(request, stepper->tid, NULL, (void *)(intptr_t)stepper->pending_signal) != 0 ||
        waitpid(stepper->tid, &status, __WALL) < 0 || !WIFSTOPPED(status))
        err(1, "cannot resume thread %d", stepper->tid);
    stepper->pending_signal = (WSTOPSIG(status) & 0x7f) == SIGTRAP ? 0 : WSTOPSIG(status);
}

static uint64_t yield_number(uint32_t audit_arch)
{
    const uint16_t machine = (uint16_t)audit_arch;
    return machine == EM_X86_64 ? 24 : machine == EM_386 ? 158 : 124;
}

static void run_to_yield(struct stepper *stepper)
{
    struct __ptrace_syscall_info call;
    do {
        clear_trap_flag(stepper->tid);
        resume(stepper, PTRACE_SYSCALL);
        ptrace(PTRACE_GET_SYSCALL_INFO, stepper->tid, (void *)sizeof call, &call);
    } while (call.op != PTRACE_SYSCALL_INFO_ENTRY || call.entry.nr != yield_number(call.arch));
}

static bool is_wanted(struct stepper *stepper, const struct target *target, uint64_t pc)
{
    if (addrmap_find(&stepper->seen, pc))
        return false;
    addrmap_add(&stepper->seen, pc, 0);
    return !target_module_at(target, pc) || rand_r(&stepper->seed) % stepper->native_sampling == 0;
}

static void burst(struct stepper *stepper, long steps)
{
    struct error error;
    struct target *target = target_open_process(stepper->pid, &error);
    if (!target)
        errx(1, "%s", error.text);
    struct vm_tables *tables = vm_tables_load(target);
    struct unwinder *unwinder = native_open(target, &(struct native_options){0});
    struct report report = {0};
    target->memory = (struct memory){read_memory, stepper, target->arch->word_size};
    target->threads.count = 1;
    for (long i = 0; i < steps; i++) {
        uint8_t general[512];
        struct iovec bytes = {general, sizeof general};
        struct thread *thread = target->threads.items;
        resume(stepper, PTRACE_SINGLESTEP);
        ptrace(PTRACE_GETREGSET, stepper->tid, (void *)NT_PRSTATUS, &bytes);
        *thread = (struct thread){.tid = stepper->tid, .general = {general, bytes.iov_len}};
        arch_decode_thread(target->arch, thread);
        if (!is_wanted(stepper, target, thread->registers.pc))
            continue;
        addrmap_free(&stepper->pages);
        report.threads.count = report.modules.count = report.diagnostics.notes.count = 0;
        report.pools.count = report.shared_stack_count = 0;
        stacks_analyse(target, tables, unwinder, &report);
        /* The JVM lists its other platform threads too, which this target lacks. */
        const size_t listed = report.threads.count;
        report.threads.count = 0;
        for (size_t j = 0; j < listed; j++)
            if (!report.threads.items[j]->tid || report.threads.items[j]->tid == stepper->tid)
                report_append_thread(&report, report.threads.items[j]);
        report.modules.count = 0;
        render_report(stepper->renderer, &report);
        stepper->reports++;
    }
    report_free(&report);
    native_close(unwinder);
    vm_tables_free(tables);
    target_close(target);
}

int main(int argc, char **argv)
{
    if (argc != 6 && argc != 7)
        errx(2, "usage: stepper PID TID SEED BURSTS STEPS [NATIVE]");
    const struct render_options options = {.format = FORMAT_JSON, .several = true};
    struct stepper stepper = {.pid = (pid_t)strtol(argv[1], NULL, 10),
                              .tid = (pid_t)strtol(argv[2], NULL, 10),
                              .seed = (unsigned)strtol(argv[3], NULL, 10),
                              .native_sampling =
                                  argc == 7 ? strtol(argv[6], NULL, 10) : NATIVE_SAMPLING,
                              .renderer = render_open(stdout, &options)};
    int status;
    if (ptrace(PTRACE_SEIZE, stepper.tid, NULL, (void *)PTRACE_O_TRACESYSGOOD) != 0 ||
        ptrace(PTRACE_INTERRUPT, stepper.tid, NULL, NULL) != 0 ||
        waitpid(stepper.tid, &status, __WALL) < 0)
        err(1, "cannot stop thread %d", stepper.tid);
    stepper.pending_signal = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
    for (long bursts = strtol(argv[4], NULL, 10);
         bursts > (stepper.reports < MIN_REPORTS ? -MAX_EXTRA_BURSTS : 0); bursts--) {
        for (int skipped = rand_r(&stepper.seed) % MAX_SKIPPED_YIELDS; skipped >= 0; skipped--)
            run_to_yield(&stepper);
        burst(&stepper, strtol(argv[5], NULL, 10));
    }
    run_to_yield(&stepper);
    ptrace(PTRACE_DETACH, stepper.tid, NULL, (void *)(intptr_t)stepper.pending_signal);
    addrmap_free(&stepper.seen);
    addrmap_free(&stepper.pages);
    return render_close(stepper.renderer) != 0;
}
