#include "report/abridge.h"

#include "report/application.h"
#include "report/origin.h"

enum { MIN_OMITTED = 4, MAX_REPEATED = 512 };

static bool is_plumbing(const struct view_frame *shown)
{
    const struct source_frame *frame = shown->frame;
    return (frame_in_jvm(frame) || frame_in_libc(frame)) && !shown->after_gap &&
           !frame->signal_frame && !frame->lock_count;
}

/* Past the outermost Java frame, if only the JVM and libc are beneath it. */
static size_t end_before_start_up(const struct view_thread *stack)
{
    size_t end = stack->frame_count;
    while (end && is_plumbing(&stack->frames[end - 1]))
        end--;
    return end && stack->frames[end - 1].frame->kind == FRAME_JAVA ? end : stack->frame_count;
}

static size_t first_java_frame(const struct view_thread *stack)
{
    for (size_t i = 0; i < stack->frame_count && !stack->frames[i].after_gap; i++) {
        if (stack->frames[i].frame->kind == FRAME_JAVA)
            return i;
        if (stack->frames[i].frame->signal_frame)
            break;
    }
    return 0;
}

/* How many frames say where the thread is, and which locks that matter it holds. */
static size_t count_needed(const struct group *group, const struct view_thread *stack, size_t end)
{
    const struct view_frame *own = view_application_frame(stack);
    size_t needed = own ? (size_t)(own - stack->frames) + 1 : end;
    for (size_t i = needed; i < end; i++) {
        const struct source_frame *frame = stack->frames[i].frame;
        if (stack->frames[i].after_gap ||
            (frame->lock_count && (group->holds_wanted_lock || frame_in_application(frame))))
            needed = i + 1;
    }
    return needed;
}

/* The first index from `wanted` on that is not inside a recursion. */
static size_t after_recursion(const struct view_thread *stack, size_t index, size_t wanted,
                              size_t end)
{
    while (index < wanted) {
        const struct fold fold = view_fold(stack->frames + index, end - index);
        index += fold.length * fold.repeats;
    }
    return index;
}

/* Where the frames begin that lead from a thread's start through a server to the application. */
static size_t start_of_server(const struct view_thread *stack, size_t end)
{
    size_t start = end, in_libraries = 0;
    for (; start && !frame_in_application(stack->frames[start - 1].frame); start--) {
        const struct source_frame *frame = stack->frames[start - 1].frame;
        if (frame->kind == FRAME_NATIVE && frame_in_program(frame))
            return end;
        in_libraries += frame_in_program(frame);
    }
    return start && in_libraries >= MIN_OMITTED ? start : end;
}

struct abridged abridge(struct abridger *abridger, const struct group *group,
                        const struct view_thread *stack)
{
    struct abridged result = {.end = stack->frame_count};
    if (stack->end != END_COMPLETE || group->role == ROLE_CRASHED)
        return result;
    const size_t end = result.end = end_before_start_up(stack);
    if (group->role == ROLE_IDLE)
        result.first = first_java_frame(stack);
    /* Values make each frame its thread's own. */
    if (end && stack->frames[end - 1].frame->values)
        return result;
    const size_t needed = count_needed(group, stack, end);
    size_t known = end;
    uint32_t path[2] = {UINT32_MAX};
    for (size_t i = end; i-- && end - i <= MAX_REPEATED;) {
        path[1] = stack->frames[i].place;
        path[0] = intern_add(&abridger->paths, path, sizeof path);
        if (path[0] >= abridger->model_of_path.count) {
            VEC_PUSH(&abridger->model_of_path, stack->thread);
        } else if (i >= needed) {
            known = i;
            result.model = abridger->model_of_path.items[path[0]];
        }
    }
    const size_t server = MAX(needed, start_of_server(stack, end));
    if (server < known + MIN_OMITTED && server < end) {
        known = server;
        result.model = NULL;
    }
    if (known + MIN_OMITTED <= end)
        known = after_recursion(stack, result.first, known, end);
    if (known + MIN_OMITTED <= end) {
        result.end = known;
        result.omitted = end - known;
    }
    return result;
}

void abridger_free(struct abridger *abridger)
{
    intern_free(&abridger->paths);
    VEC_FREE(&abridger->model_of_path);
}
