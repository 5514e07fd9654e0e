#include "stacks/survey_frames.h"

/* More than the JDK puts between an application's call and the wait that it leads to. */
enum { TOP_FRAMES = 256 };

size_t survey_frames_thin(frame_list *frames, size_t first)
{
    const size_t count = frames->count;
    frames->count = MIN(count, MAX(first, TOP_FRAMES));
    for (size_t i = frames->count; i < count; i++)
        if (frames->items[i].lock_count)
            frames->items[frames->count++] = frames->items[i];
    return count - frames->count;
}

static void keep_frames_with_locks(struct arena *arena, struct report_thread *thread)
{
    size_t kept = 0;
    bool below_top = false, skipped = false;
    for (size_t i = 0; i < thread->frame_count; i++) {
        struct source_frame frame = thread->frames[i];
        frame.after_gap |= skipped;
        skipped = !frame.lock_count && (frame.kind != FRAME_JAVA || below_top);
        if (!skipped)
            thread->frames[kept++] = frame;
        below_top |= frame.kind == FRAME_JAVA;
    }
    thread->frames = arena_copy(arena, thread->frames, kept * sizeof *thread->frames);
    thread->frame_count = kept;
}

void survey_frames_recall(struct survey_frames *loan, struct arena *arena)
{
    if (loan->borrower)
        keep_frames_with_locks(arena, loan->borrower);
    loan->borrower = NULL;
}

void survey_frames_lend(struct survey_frames *loan, struct arena *arena,
                        struct report_thread *thread, frame_list *frames)
{
    survey_frames_recall(loan, arena);
    const frame_list returned = loan->frames;
    *loan = (struct survey_frames){*frames, thread};
    thread->frames = frames->items;
    thread->frame_count = frames->count;
    *frames = returned;
    frames->count = 0;
}
