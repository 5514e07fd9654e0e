#include "process/foreign_stack.h"

enum {
    /* The siginfo and the general registers of a signal frame lie within this, on every CPU. */
    SIGNAL_FRAME_HEAD = 640,
};

static bool resumes_elsewhere(const struct target *target, const struct registers *handler_caller,
                              struct signal_frame *frame)
{
    if (!arch_read_signal_frame(target->arch, &target->memory, handler_caller, frame))
        return false;
    const uint64_t sp = frame->interrupted.values[target->arch->sp];
    return mappings_find(&target->mappings, sp) ||
           mappings_find(&target->mappings, sp + MAX_OVERSHOOT / 16);
}

bool signal_frame_at_slot(const struct target *target, const struct thread *thread, uint64_t slot,
                          uint64_t *base, struct signal_frame *frame)
{
    const struct arch *arch = target->arch;
    struct registers caller = {.pc = memory_word_or_zero(&target->memory, slot) &
                                     ~thread->signature_mask};
    if (!target_module_at(target, caller.pc) ||
        !arch_is_signal_trampoline(arch, &target->memory, caller.pc))
        return false;
    /* With a link register, the handler saved it somewhere in its own frame. */
    const uint64_t last = slot + (arch->has_link_register ? 4 * KIB : arch->word_size);
    for (*base = slot + arch->word_size; *base <= last; *base += arch->word_size) {
        registers_set(&caller, arch->sp, *base);
        if (resumes_elsewhere(target, &caller, frame))
            return true;
    }
    return false;
}

struct range foreign_stack_in_use(const struct target *target, const struct thread *thread,
                                  uint64_t *sp)
{
    const uint8_t word = target->arch->word_size;
    const uint64_t top = *sp;
    const struct mapping *mapping = mappings_find(&target->mappings, top);
    *sp = 0;
    if (!mapping)
        return (struct range){0};
    const struct range stack = {top - MIN(top - mapping->start, target->arch->red_zone),
                                top + MIN(mapping->end - top, MAX_FOREIGN_STACK)};
    /* At the trampoline itself, the return address was just popped. */
    for (uint64_t slot = align_down(top, word) - word; slot < stack.end; slot += word) {
        uint64_t base;
        struct signal_frame frame;
        if (signal_frame_at_slot(target, thread, slot, &base, &frame)) {
            *sp = frame.interrupted.values[target->arch->sp];
            return (struct range){stack.start, base + SIGNAL_FRAME_HEAD};
        }
    }
    return stack;
}
