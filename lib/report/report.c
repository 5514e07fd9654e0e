#include "report/report.h"

#include <stdarg.h>

enum { MAX_WARNINGS = 100 };

void report_free(struct report *report)
{
    VEC_FREE(&report->threads);
    VEC_FREE(&report->modules);
    VEC_FREE(&report->notes);
    VEC_FREE(&report->warnings);
    arena_free(&report->arena);
    *report = (struct report){0};
}

struct report_thread *report_add_thread(struct report *report)
{
    struct report_thread *thread = arena_alloc(&report->arena, sizeof *thread);
    VEC_PUSH(&report->threads, thread);
    return thread;
}

void report_warn(struct report *report, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    bool wanted = report->warnings.count < MAX_WARNINGS;
    VEC_EACH (warning, &report->warnings)
        wanted = wanted && strcmp(*warning, text) != 0;
    if (wanted)
        VEC_PUSH(&report->warnings, arena_strdup(&report->arena, text));
    free(text);
}

void report_explain(struct report *report, const char *topic, const char *text, const char *remedy)
{
    VEC_PUSH(&report->notes, (struct report_note){topic, arena_strdup(&report->arena, text),
                                                  arena_strdup(&report->arena, remedy)});
}

void report_prepend_lock(struct report *report, struct report_frame *frame, struct report_lock lock)
{
    struct report_lock *locks = arena_alloc(&report->arena, (frame->lock_count + 1) * sizeof lock);
    locks[0] = lock;
    for (uint32_t i = 0; i < frame->lock_count; i++)
        locks[i + 1] = frame->locks[i];
    frame->locks = locks;
    frame->lock_count++;
}
