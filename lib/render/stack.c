#include "render/stack.h"

#include "render/phrases.h"
#include "render/values.h"
#include "report/names.h"

/* The frames that one printed line stands for: one in each repeat of a fold, in each thread. */
struct line {
    const struct view_thread *const *threads;
    size_t thread_count, index;
    struct fold fold;
    bool with_values;
};

static const struct source_frame *line_frame(const struct line *line, size_t thread, size_t repeat)
{
    return line->threads[thread]->frames[line->index + repeat * line->fold.length].frame;
}

static struct frame_lock line_lock(const struct line *line, size_t thread, size_t repeat,
                                   uint32_t lock)
{
    return thread_lock_line(line->threads[thread]->thread, line_frame(line, thread, repeat), lock);
}

static bool has_one_mode(const struct line *line)
{
    const struct source_frame *first = line_frame(line, 0, 0);
    for (size_t thread = 0; thread < line->thread_count; thread++)
        for (size_t repeat = 0; repeat < line->fold.repeats; repeat++) {
            const struct source_frame *frame = line_frame(line, thread, repeat);
            if (frame->mode != first->mode || frame->inlined != first->inlined)
                return false;
        }
    return true;
}

static bool has_one_object(const struct line *line, uint32_t lock)
{
    const uint64_t address = line_lock(line, 0, 0, lock).address;
    for (size_t thread = 0; thread < line->thread_count; thread++)
        for (size_t repeat = 0; repeat < line->fold.repeats; repeat++)
            if (line_lock(line, thread, repeat, lock).address != address)
                return false;
    return true;
}

/* Most frames are interpreted, so only --full says so. */
static void put_mode(const struct printer *printer, const struct line *line)
{
    struct writer *out = printer->out;
    const struct source_frame *frame = line_frame(line, 0, 0);
    const bool named = frame->mode != MODE_NONE && frame->mode != MODE_NATIVE &&
                       (frame->mode != MODE_INTERPRETED || printer->options->full);
    if ((!named && !frame->inlined) || !has_one_mode(line))
        return;
    writer_style(out, STYLE_DIM);
    writer_put(out, " [");
    if (named)
        writer_put(out, frame_mode_name(frame->mode));
    if (frame->inlined)
        writer_put(out, named ? ", inlined" : "inlined");
    writer_put(out, "]");
}

static bool is_faulting(const struct report_crash *crash, const struct source_frame *frame)
{
    return crash->thread && !crash->frame_unknown && crash->frame < crash->thread->frame_count &&
           frame == &crash->thread->frames[crash->frame];
}

static void print_line(const struct printer *printer, const struct line *line)
{
    struct writer *out = printer->out;
    const struct source_frame *frame = line_frame(line, 0, 0);
    const char *indent = line->fold.repeats > 1 ? "  | " : "    ";
    if (line->threads[0]->frames[line->index].after_gap) {
        writer_style(out, STYLE_NOTICE);
        writer_put(out, "    !! frames are lost here");
        writer_end_line(out);
    }
    if (is_faulting(&printer->report->crash, frame)) {
        writer_style(out, STYLE_FAULT);
        writer_text(out, " => ");
    } else {
        writer_put(out, indent);
    }
    put_frame(printer, frame);
    put_mode(printer, line);
    if (frame->signal_frame) {
        writer_style(out, STYLE_NOTICE);
        writer_put(out, " [signal handler called]");
    }
    writer_end_line(out);
    for (uint32_t i = 0; i < frame->lock_count; i++) {
        writer_put(out, indent);
        writer_put(out, "  ");
        writer_style(out, STYLE_NOTICE);
        const struct frame_lock lock = line_lock(line, 0, 0, i);
        put_lock(out, &lock, has_one_object(line, i));
        writer_end_line(out);
    }
    if (frame->values && line->with_values)
        print_values(out, indent, frame->values);
}

static void print_repeats(struct writer *out, struct fold fold)
{
    writer_put(out, "  + ");
    writer_style(out, STYLE_NOTICE);
    if (fold.length == 1)
        writer_printf(out, "recursion: this frame %zu times", fold.repeats);
    else
        writer_printf(out, "recursion: these %zu frames %zu times", fold.length, fold.repeats);
    writer_end_line(out);
}

size_t print_frames(const struct printer *printer, const struct view_thread *const *threads,
                    size_t thread_count, size_t first, size_t end, size_t lines)
{
    const size_t start = printer->out->lines;
    struct line line = {threads, thread_count, first, {1, 1}, lines == SIZE_MAX};
    while (line.index < end) {
        if (!printer->options->full)
            line.fold = view_fold(threads[0]->frames + line.index, end - line.index);
        for (size_t i = 0; i < line.fold.length; i++, line.index++) {
            if (printer->out->lines - start + line_frame(&line, 0, 0)->lock_count >= lines)
                return line.index;
            print_line(printer, &line);
        }
        if (line.fold.repeats > 1)
            print_repeats(printer->out, line.fold);
        line.index += line.fold.length * (line.fold.repeats - 1);
    }
    return end;
}
