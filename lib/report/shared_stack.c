#include "report/shared_stack.h"

#include "report/waits.h"

const struct shared_stack *shared_stack_add(struct report *report, struct source_frame *frames,
                                            size_t count)
{
    const struct report_thread example = {
        .is_java = true, .java.is_virtual = true, .frames = frames, .frame_count = count};
    const struct shared_stack stack = {.number = report->shared_stack_count++,
                                       .frames = frames,
                                       .frame_count = count,
                                       .waits_for_work = thread_waits_for_work(&example),
                                       .holds_up_work = wait_holds_up_work(&example),
                                       .exhausted_pool = wait_exhausted_pool(&example),
                                       .idleness = thread_idleness(&example),
                                       .java_wait_name = wait_name_in_frames(&example)};
    return arena_copy(&report->arena, &stack, sizeof stack);
}

void shared_stack_give(const struct shared_stack *stack, struct report_thread *thread)
{
    thread->shared = stack;
    thread->frames = stack->frames;
    thread->frame_count = stack->frame_count;
}
