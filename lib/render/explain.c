/* What was found and what was not, and what the user can do about it. */
#include "render/phrases.h"

static void print_title(struct writer *out, const char *title)
{
    writer_end_line(out);
    writer_style(out, STYLE_NAME);
    writer_put(out, title);
    writer_end_line(out);
}

static void print_detail(struct writer *out, enum style style, const char *label, const char *text)
{
    if (!text)
        return;
    writer_style(out, style);
    writer_printf(out, "      %s%s", label, text);
    writer_end_line(out);
}

static void print_notes(struct writer *out, const struct report *report)
{
    print_title(out, "What was read");
    VEC_EACH (note, &report->notes) {
        writer_printf(out, "  %s: %s", note->topic, note->text);
        writer_end_line(out);
        print_detail(out, STYLE_NOTICE, "to mend it: ", note->remedy);
    }
    VEC_EACH (warning, &report->warnings) {
        writer_style(out, STYLE_NOTICE);
        writer_printf(out, "  warning: %s", *warning);
        writer_end_line(out);
    }
}

static void print_modules(struct writer *out, const struct report *report)
{
    print_title(out, "Where each module's symbols came from");
    VEC_EACH (module, &report->modules) {
        if (!module->symbols)
            continue;
        writer_printf(out, "  %s: %s", module->path, module->symbols);
        writer_end_line(out);
        print_detail(out, STYLE_DIM, "build id ", module->build_id);
        print_detail(out, STYLE_PLAIN, "", module->detail);
        print_detail(out, STYLE_NOTICE, "to mend it: ", module->remedy);
    }
    VEC_EACH (module, &report->modules)
        if (!module->symbols) {
            writer_style(out, STYLE_DIM);
            writer_printf(out, "  %s: no frame needed them", module->path);
            writer_end_line(out);
        }
}

static void print_short_stacks(const struct scene *scene)
{
    struct writer *out = scene->out;
    print_title(out, scene->view.short_stacks ? "Why each short stack ended" : "No stack is short");
    VEC_EACH (each, &scene->view.threads) {
        const struct view_thread *shown = *each;
        if (shown->end == END_COMPLETE)
            continue;
        writer_put(out, "  ");
        put_thread(out, shown->thread);
        writer_put(out, ": ");
        put_short_end(out, shown);
        writer_end_line(out);
        if (shown->frame_count) {
            writer_put(out, "      after ");
            put_frame(scene, shown->frames[shown->frame_count - 1].frame);
            writer_end_line(out);
        }
    }
}

void print_explanation(const struct scene *scene)
{
    print_notes(scene->out, scene->report);
    print_modules(scene->out, scene->report);
    print_short_stacks(scene);
}
