#include "stacks/crash.h"

enum {
    SIGINFO_CODE = 8,
    SIGINFO_FIELDS = 12, /* Then aligned to a word. */
    /* Compiled Java code probes this far below its frame, with 64 KiB pages too. */
    MAX_STACK_PROBE = 2 * MIB,
    UNKNOWN_FRAME_SIZE = 4 * KIB,
    MAX_SIGNAL_FRAME_SIZE = 4 * KIB,
};

static bool dumps_core(int32_t signal)
{
    return signal_is_fatal(signal) || signal == SIGQUIT || signal == SIGTRAP || signal == SIGSYS ||
           signal == SIGXCPU || signal == SIGXFSZ;
}

static bool was_killed(const struct stack_source *source)
{
    return source->thread == source->target->threads.items && source->target->siginfo.size &&
           dumps_core(source->thread->signal);
}

/* JDK 8 does not export which thread reports a crash, and no JDK does for one of its own threads.
 * A signal frame alone says nothing: null checks and safepoint polls make them all the time. */
static bool runs_error_handler(const struct stack_source *source, const struct stack *stack,
                               struct report *report)
{
    AUTO_VEC frame_list named = {0};
    for (size_t i = 0; source->unwinder && i < stack->fault.frame; i++) {
        const struct frame *frame = &stack->frames.items[i];
        if (!frame->site)
            source->unwinder->describe(source->unwinder->self, frame->pc, frame->interrupted, false,
                                       &report->arena, &named);
    }
    bool found = false;
    VEC_EACH (frame, &named)
        found |= frame->function && starts_with(frame->function, "VMError::report_and_die");
    return found;
}

bool crash_is_in(const struct stack_source *source, const struct stack *stack,
                 struct report *report)
{
    return was_killed(source) || (source->java && source->java->is_reporting_crash) ||
           runs_error_handler(source, stack, report);
}

static struct fault fault_of_process(const struct stack_source *source)
{
    const struct span info = source->target->siginfo;
    const uint8_t word = source->target->arch->word_size;
    if (!was_killed(source))
        return (struct fault){0};
    return (struct fault){source->thread->signal, (int32_t)span_uint(info, SIGINFO_CODE, 4),
                          span_uint(info, align_up(SIGINFO_FIELDS, word), word), 0};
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
    return fault->address < top && fault->address + reach >= (frame->sp ? frame->sp : top);
}

size_t crash_describe(const struct stack_source *source, const struct stack *stack,
                      struct report_crash *out)
{
    const struct fault fault = stack->fault.signal ? stack->fault : fault_of_process(source);
    /* A signal that a process sent has its pid where a fault has the address. */
    const bool faulted = signal_is_fault(fault.signal) && fault.code > 0;
    const bool has_address = faulted && fault.code != SI_KERNEL;
    *out = (struct report_crash){
        .signal = fault.signal,
        .code = fault.code,
        .has_address = has_address,
        .address = has_address ? fault.address : 0,
        .stack_overflow = faulted && is_stack_overflow(source, stack, &fault),
    };
    return fault.frame;
}
