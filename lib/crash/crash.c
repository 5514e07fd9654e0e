/* Finds the thread, the first signal and the frame at fault. */
#include "crash/reader.h"
#include "process/foreign_stack.h"
#include "process/vouch.h"
#include "report/origin.h"

enum {
    SIGINFO_CODE = 8,
    SIGINFO_FIELDS = 12, /* Then aligned to a word. */
    /* Compiled Java code probes this far below its frame, with 64 KiB pages too. */
    MAX_STACK_PROBE = 2 * MIB,
    UNKNOWN_FRAME_SIZE = 4 * KIB,
    MAX_SIGNAL_FRAME_SIZE = 4 * KIB,
    MAX_SURVEYED_SIGNALS = 16,
    MAX_RAISING_FRAMES = 4,
};

/* A signal, as its thread took it. */
struct fault {
    int32_t signal, code; /* The code is 0 also where the kernel recorded none. */
    bool from_cpu, has_address;
    bool has_sender;
    uint64_t address;
    uint64_t sender; /* si_pid, and si_uid above it. */
    struct registers registers;
    size_t frame; /* The one that it interrupted. */
};

static bool dumps_core(int32_t signal)
{
    return signal_is_fatal(signal) || signal == SIGQUIT || signal == SIGTRAP || signal == SIGSYS ||
           signal == SIGXCPU || signal == SIGXFSZ;
}

static bool was_killed(const struct target *target, const struct thread *thread)
{
    return thread == target->threads.items && target->siginfo.size && dumps_core(thread->signal);
}

/* A stripped JDK 8 has no variable that tells. A capture by -XX:OnError is its child. */
static const struct thread *find_waiting_reporter(const struct target *target, struct jvm *jvm)
{
    if (!jvm || vm_has(&jvm->vm, CRASHING_THREAD) || vm_has(&jvm->vm, ERROR_TID) ||
        target->process.child_count <= 0)
        return NULL;
    struct report unused = {0};
    const struct crash_reader reader = crash_reader_open(target, jvm, &unused);
    VEC_EACH (thread, &target->threads)
        if (!thread->futex_address && crash_has_error_object(&reader, thread))
            return thread;
    return NULL;
}

const struct thread *crash_find_thread(const struct target *target, struct jvm *jvm)
{
    struct vm *vm = jvm ? &jvm->vm : NULL;
    const uint64_t reporter =
        vm && vm_has(vm, CRASHING_THREAD) ? vm_get(vm, CRASHING_THREAD, 0) : 0;
    const struct range stack = reporter ? vm_thread_stack(vm, reporter) : (struct range){0};
    /* A tid; in JDK 8 a pthread_t, which on x86 is the thread pointer. -1 until there is an error.
     */
    const uint64_t id = vm ? vm_get(vm, ERROR_TID, 0) : 0;
    for (size_t i = 0; i < target->threads.count && (reporter || id); i++) {
        const struct thread *thread = &target->threads.items[i];
        const struct java_thread *java = jvm->on_kernel_thread[i];
        if ((java && java->address == reporter) ||
            range_contains(stack, thread->registers.values[target->arch->sp]) ||
            (id && (id == (uint32_t)thread->tid || id == thread->thread_pointer)))
            return thread;
    }
    return target->threads.count && was_killed(target, target->threads.items)
               ? target->threads.items
               : find_waiting_reporter(target, jvm);
}

/* A signal frame alone says nothing: null checks and safepoint polls make them all the time. */
bool crash_shows_in(const struct stack_source *source, const struct stack *stack,
                    struct report *report)
{
    frame_list named = {0};
    for (size_t i = 0; source->unwinder && i < stack->handler_frames; i++) {
        const struct frame *frame = &stack->frames.items[i];
        if (!frame->site)
            source->unwinder->describe(source->unwinder->self, frame->pc, frame->interrupted, false,
                                       &report->arena, &named);
    }
    bool found = false;
    VEC_EACH (frame, &named)
        found |= frame->function && starts_with(frame->function, "VMError::report_and_die");
    VEC_FREE(&named);
    return found;
}

/* `fields` is what follows the code in a siginfo. A sent signal has ids where a fault has the
 * address. */
static struct fault fault_of_siginfo(const struct target *target, int32_t signal, int32_t code,
                                     uint64_t fields, const struct registers *registers)
{
    const bool from_cpu = signal_is_fault(signal) && code > 0;
    const bool from_kernel = code == SI_KERNEL && (signal == SIGQUIT || signal == SIGXCPU);
    const uint64_t address = target->arch->word_size < sizeof fields ? (uint32_t)fields : fields;
    return (struct fault){.signal = signal,
                          .code = code,
                          .from_cpu = from_cpu,
                          .has_address = from_cpu && code != SI_KERNEL,
                          .address = address,
                          .has_sender = from_kernel || code == SI_USER || code == SI_QUEUE ||
                                        code == SI_TKILL,
                          .sender = from_kernel ? 0 : fields,
                          .registers = *registers};
}

static struct fault fault_of_process(const struct stack_source *source)
{
    const struct target *target = source->target;
    if (!was_killed(target, source->thread))
        return (struct fault){0};
    const struct span info = target->siginfo;
    struct fault fault = fault_of_siginfo(
        target, source->thread->signal, (int32_t)span_uint(info, SIGINFO_CODE, 4),
        span_uint(info, align_up(SIGINFO_FIELDS, target->arch->word_size), sizeof(uint64_t)),
        &source->thread->registers);
    /* Not every writer of cores has a siginfo to give. */
    fault.has_sender &= span_uint(info, 0, 4) == (uint32_t)fault.signal;
    return fault;
}

/* The signal of the frame at `base`; 0 if it cannot be known. `*blocked` is the mask that its
 * handler runs with, and becomes that of the code which it interrupted.
 *
 * Without SA_SIGINFO the kernel writes no siginfo. But it blocks the signal, so where the masks
 * differ in just one, that is it. */
static struct fault fault_of_frame(const struct target *target, uint64_t base, uint32_t *blocked)
{
    struct registers at_trampoline = {0};
    struct signal_frame frame;
    registers_set(&at_trampoline, target->arch->sp, base);
    if (!arch_read_signal_context(target->arch, &target->memory, &at_trampoline, &frame))
        return (struct fault){0};
    const struct signal_trap trap = arch_read_signal_trap(target->arch, &target->memory, base);
    vouch_for_value(target, trap.blocked);
    const uint32_t added = *blocked & ~(uint32_t)trap.blocked;
    *blocked = (uint32_t)trap.blocked;
    const int32_t signal = __builtin_popcount(added) == 1 ? __builtin_ctz(added) + 1 : 0;
    /* An earlier signal, such as that of a null check, may have left its siginfo in this place. */
    const bool is_stale =
        (signal && signal != frame.signal) ||
        (signal == SIGSEGV && trap.has_address && trap.address && frame.code > 0 &&
         frame.code != SI_KERNEL && trap.address != frame.fault_address);
    if (frame.signal == SIGSEGV && frame.code > 0)
        vouch_for_value(target, trap.address);
    if (frame.signal && !is_stale)
        return fault_of_siginfo(target, frame.signal, frame.code, frame.fault_address,
                                &frame.interrupted);
    const bool has_address = (signal == SIGSEGV || signal == SIGBUS) && trap.has_address;
    if (has_address)
        vouch_for_value(target, trap.address);
    return (struct fault){.signal = signal,
                          .from_cpu = signal_is_fault(signal),
                          .has_address = has_address,
                          .address = trap.address,
                          .registers = frame.interrupted};
}

/* The outermost signal that ends a process, since handlers answer one with another. */
static struct fault first_fault(const struct stack_source *source, const struct stack *stack,
                                bool *unknown)
{
    struct fault first = fault_of_process(source);
    uint32_t blocked = source->thread->blocked_signals;
    for (size_t i = 0; i + 1 < stack->frames.count; i++) {
        if (!stack->frames.items[i].signal_frame)
            continue;
        const struct fault fault =
            fault_of_frame(source->target, stack->frames.items[i].sp, &blocked);
        *unknown = !fault.signal || (*unknown && !signal_is_fatal(fault.signal));
        if (signal_is_fatal(fault.signal)) {
            first = fault;
            first.frame = i + 1;
        }
    }
    return first;
}

/* Returns whether the CPU raised it. */
static bool set_signal(const struct crash_reader *reader, const struct fault *fault)
{
    struct report_crash *crash = reader->crash;
    crash->signal = fault->signal;
    crash->code = fault->code;
    crash->has_address = fault->has_address;
    crash->address = fault->has_address ? fault->address : 0;
    return fault->from_cpu;
}

static void read_ahead_fault(const struct crash_reader *reader, const struct stack_source *source,
                             const struct fault *fault)
{
    if (fault->has_sender)
        vouch_for_value(reader->target, fault->sender);
    if (set_signal(reader, fault))
        crash_describe_fault(reader, source->thread, &fault->registers);
}

/* The base of the first signal frame in `*stack`, live or over, or 0. The rest stays in `*stack`.
 */
static uint64_t next_signal_frame(const struct crash_reader *reader, const struct thread *thread,
                                  struct range *stack)
{
    const struct target unrecorded = target_view(reader->target, *reader->peek);
    uint64_t base;
    struct signal_frame frame;
    while (stack->end - stack->start >= reader->word) {
        const uint64_t slot = stack->start;
        stack->start += reader->word;
        if (signal_frame_at_slot(&unrecorded, thread, slot, &base, &frame))
            return signal_frame_at_slot(reader->target, thread, slot, &base, &frame) ? base : 0;
    }
    return 0;
}

/* A survey cannot tell the live signal frames from those that are over, so it reads for all. A
 * handler may have a stack of its own, but the first signal's frame is then on that one too. */
static void read_ahead(const struct crash_reader *reader, const struct stack_source *source)
{
    const struct fault last = fault_of_process(source);
    read_ahead_fault(reader, source, &last);
    struct range stack = crash_live_stack(reader, source->thread);
    for (size_t i = 0; i < MAX_SURVEYED_SIGNALS; i++) {
        const uint64_t base = next_signal_frame(reader, source->thread, &stack);
        if (!base)
            break;
        uint32_t blocked = source->thread->blocked_signals;
        const struct fault fault = fault_of_frame(reader->target, base, &blocked);
        read_ahead_fault(reader, source, &fault);
    }
}

/* Whether what is lost of a stack may hold a signal frame. Only libc's code shows one, and a stack
 * is lost at once if that is not at hand. */
static bool may_hide_signal(const struct crash_reader *reader, const struct stack_source *source,
                            const struct stack *stack)
{
    if (!stack->lost)
        return false;
    bool left_libc = false;
    for (size_t i = 0; i < stack->frames.count && !stack->frames.items[i].after_gap; i++) {
        const struct module *module = target_module_at(reader->target, stack->frames.items[i].pc);
        left_libc |= module && !module_is_libc(module->path);
    }
    struct range words = crash_live_stack(reader, source->thread);
    return !left_libc || next_signal_frame(reader, source->thread, &words);
}

/* Only a guard page faults between a frame's caller and a little below the frame itself. */
static bool is_stack_overflow(const struct stack_source *source, const struct stack *stack,
                              const struct fault *fault)
{
    if (fault->signal != SIGSEGV || !stack->frames.items || fault->frame >= stack->frames.count)
        return false;
    const struct frame *frame = &stack->frames.items[fault->frame];
    /* The kernel found no room for a signal frame, and names no address. */
    if (fault->code == SI_KERNEL) {
        const struct mapping *below =
            mappings_find(&source->target->mappings, frame->sp - MAX_SIGNAL_FRAME_SIZE);
        return frame->sp && (!below || !below->writable);
    }
    const struct frame *caller = fault->frame + 1 < stack->frames.count ? frame + 1 : NULL;
    const uint64_t top = caller && caller->sp ? caller->sp : frame->sp + UNKNOWN_FRAME_SIZE;
    const uint64_t reach = frame->site ? MAX_STACK_PROBE : source->target->page_size;
    return fault->has_address && fault->address < top &&
           fault->address + reach >= (frame->sp ? frame->sp : top);
}

size_t crash_describe(const struct stack_source *source, const struct stack *stack,
                      struct report *report)
{
    const struct crash_reader reader = crash_reader_open(source->target, source->jvm, report);
    struct report_crash *crash = &report->crash;
    /* Any signal after an error of the JVM's own is a mishap of the report, or its last act. */
    if (source->jvm && crash_read_jvm_error(&reader, source->thread)) {
        if (source->java)
            crash_read_java_thread(&reader, source->java);
        return 0;
    }
    bool unknown = false;
    if (!source->unwinder)
        read_ahead(&reader, source);
    const struct fault fault = first_fault(source, stack, &unknown);
    /* A small core is to hold no message that its report does not print. */
    const bool from_outside =
        fault.has_sender && (int32_t)(uint32_t)fault.sender != source->target->process.pid;
    if (source->jvm && source->java && !from_outside)
        crash_read_java_thread(&reader, source->java);
    /* A survey does not know yet whether the JVM's handler has turned a SIGABRT into its report. */
    const bool aborted = fault.signal == SIGABRT || (!source->unwinder && !fault.signal);
    if (aborted && !from_outside && !crash_read_libc_message(&reader))
        crash_read_cxx_exception(&reader, source);
    if (set_signal(&reader, &fault)) {
        crash_describe_fault(&reader, source->thread, &fault.registers);
        crash->stack_overflow = is_stack_overflow(source, stack, &fault);
    }
    crash->sender_pid = fault.has_sender ? (int32_t)(uint32_t)fault.sender : 0;
    crash->was_sent = fault.has_sender; /* Perhaps by this very thread: see `crash_finish`. */
    crash->first_signal_unknown = unknown || (!fault.from_cpu && !fault.frame && !crash->message &&
                                              may_hide_signal(&reader, source, stack));
    return fault.frame;
}

/* Whether the thread is shown to be doing something else than sending a signal. */
static bool is_bystander(const struct report_crash *crash)
{
    static const char *const SENDERS[] = {"raise",   "kill",     "abort",
                                          "gsignal", "sigqueue", "syscall"};
    const struct report_thread *thread = crash->thread;
    bool any_named = false;
    for (size_t i = crash->frame; i < MIN(thread->frame_count, crash->frame + MAX_RAISING_FRAMES);
         i++) {
        const char *function = thread->frames[i].function;
        any_named |= function != NULL;
        for (size_t j = 0; function && j < ARRAY_SIZE(SENDERS); j++)
            if (strstr(function, SENDERS[j]))
                return false;
    }
    return any_named && thread->end == END_COMPLETE && !crash->message && crash->signal != SIGXFSZ;
}

static void find_frame_at_fault(struct report_crash *crash)
{
    const struct source_frame *frames = crash->thread->frames;
    const size_t count = crash->thread->frame_count;
    size_t at = crash->frame;
    /* The JVM's report calls much that looks like any other code. */
    for (size_t i = at; i < count && frames[i].kind == FRAME_NATIVE && !frames[i].after_gap; i++)
        if (frame_reports_jvm_error(&frames[i]))
            at = i + 1;
    while (at < count && !frames[at].after_gap && frame_passes_failure_on(&frames[at]))
        at++;
    /* The heap is not full by the fault of the code that allocates for Java. */
    size_t java = at;
    while (java < count && frames[java].kind != FRAME_JAVA)
        java++;
    if (crash->cause == CAUSE_JAVA_OUT_OF_MEMORY && java < count) {
        crash->frame = java;
        return;
    }
    /* Without names, nothing tells the JVM's error handler from its caller. */
    const bool in_nameless_handler = at < count && frame_in_jvm(&frames[at]) &&
                                     !frames[at].function &&
                                     (!at || !frame_reports_jvm_error(&frames[at - 1]));
    crash->frame_unknown = at >= count || frames[at].after_gap || in_nameless_handler;
    if (at < count)
        crash->frame = at;
}

/* A kernel's core has no names of threads, and JDK 8 gives the kernel none. */
static void name_vm_threads(const struct crash_reader *reader, struct report *report)
{
    const struct target *target = reader->target;
    for (size_t i = 0; i < target->threads.count; i++) {
        struct report_thread *thread = report->threads.items[i];
        const char *name =
            thread->is_java ? NULL : crash_vm_thread_name(reader, &target->threads.items[i]);
        if (name)
            thread->name = name;
    }
}

void crash_finish(const struct target *target, struct jvm *jvm, bool has_frames,
                  struct report *report)
{
    struct report_crash *crash = &report->crash;
    if (!crash->thread)
        return;
    const struct crash_reader reader = crash_reader_open(target, jvm, report);
    if (jvm)
        name_vm_threads(&reader, report);
    if (!has_frames)
        return;
    if (crash->was_sent && (crash->sender_pid != target->process.pid || is_bystander(crash))) {
        *crash = (struct report_crash){.signal = crash->signal,
                                       .code = crash->code,
                                       .was_sent = true,
                                       .sender_pid = crash->sender_pid};
        return;
    }
    crash->was_sent = false;
    crash->sender_pid = 0;
    if (!crash->instruction)
        find_frame_at_fault(crash);
    else if (crash->stub && crash->frame < crash->thread->frame_count &&
             crash->thread->frames[crash->frame].kind == FRAME_STUB)
        crash->thread->frames[crash->frame].function = crash->stub;
}
