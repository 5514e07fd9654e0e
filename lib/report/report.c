#include "report/report.h"

void report_free(struct report *report)
{
    VEC_FREE(&report->threads);
    VEC_FREE(&report->pools);
    VEC_FREE(&report->modules);
    diagnostics_free(&report->diagnostics);
    arena_free(&report->arena);
    *report = (struct report){0};
}

void report_append_thread(struct report *report, struct report_thread *thread)
{
    thread->index = (uint32_t)report->threads.count;
    VEC_PUSH(&report->threads, thread);
}

struct report_thread *report_add_thread(struct report *report)
{
    struct report_thread *thread = arena_alloc(&report->arena, sizeof *thread);
    report_append_thread(report, thread);
    return thread;
}

void report_prepend_lock(struct report *report, struct source_frame *frame, struct frame_lock lock)
{
    struct frame_lock *locks = arena_alloc(&report->arena, (frame->lock_count + 1) * sizeof lock);
    locks[0] = lock;
    for (uint32_t i = 0; i < frame->lock_count; i++)
        locks[i + 1] = frame->locks[i];
    frame->locks = locks;
    frame->lock_count++;
}

struct source_frame *thread_top_java_frame(const struct report_thread *thread)
{
    for (size_t i = 0; i < thread->frame_count; i++)
        if (thread->frames[i].kind == FRAME_JAVA)
            return &thread->frames[i];
    return NULL;
}
