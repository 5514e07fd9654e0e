#include "render/flames.h"

#include "render/phrases.h"
#include "report/origin.h"

/* Takes the text from `scratch`. */
static uint32_t add_label(struct flames *flames, enum flame_kind kind)
{
    byte_buffer *text = &flames->scratch.bytes;
    const uint32_t label = intern_add(&flames->texts, text->items, text->count);
    if (label == flames->labels.count)
        VEC_PUSH(
            &flames->labels,
            (struct flame_label){arena_string(&flames->arena, text->items, text->count), kind});
    text->count = 0;
    return label;
}

static void add_gap(struct flames *flames, const char *text)
{
    writer_put(&flames->scratch, text);
    VEC_PUSH(&flames->path, add_label(flames, FLAME_GAP));
}

static enum flame_kind kind_of(const struct source_frame *frame)
{
    if (frame->kind == FRAME_JAVA)
        return frame_in_program(frame) ? FLAME_PROGRAM : FLAME_LIBRARY;
    return frame_in_program(frame) ? FLAME_NATIVE : FLAME_JVM;
}

void flames_trace(struct flames *flames, const struct printer *printer,
                  const struct view_thread *shown)
{
    if (!flames->label_of_site)
        flames->label_of_site = xcalloc(printer->view.site_count, sizeof(uint32_t));
    flames->path.count = 0;
    if (shown->end != END_COMPLETE)
        add_gap(flames, shown->end == END_LOST ? "[lost]" : "[truncated]");
    for (size_t i = shown->frame_count; i-- > 0;) {
        const struct view_frame *frame = &shown->frames[i];
        uint32_t *label_plus_one = &flames->label_of_site[frame->site];
        if (!*label_plus_one) {
            put_function(&flames->scratch, frame->frame, printer->options->signatures);
            *label_plus_one = add_label(flames, kind_of(frame->frame)) + 1;
        }
        VEC_PUSH(&flames->path, *label_plus_one - 1);
        if (frame->after_gap)
            add_gap(flames, "[lost]");
    }
    for (size_t i = shown->kernel_frame_count; i-- > 0;) {
        writer_text(&flames->scratch, shown->thread->kernel_frames[i]);
        writer_put(&flames->scratch, "_[k]");
        VEC_PUSH(&flames->path, add_label(flames, FLAME_KERNEL));
    }
}

void flames_free(struct flames *flames)
{
    VEC_FREE(&flames->labels);
    VEC_FREE(&flames->path);
    VEC_FREE(&flames->scratch.bytes);
    free(flames->label_of_site);
    intern_free(&flames->texts);
    arena_free(&flames->arena);
}
