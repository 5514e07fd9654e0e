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
    VEC_EACH (note, &report->diagnostics.notes) {
        writer_printf(out, "  %s: %s", note->topic, note->text);
        writer_end_line(out);
        print_detail(out, STYLE_NOTICE, "to mend it: ", note->remedy);
    }
    VEC_EACH (warning, &report->diagnostics.warnings) {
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

/* What would mend the module that the walk could not get out of; NULL if nothing is known to. */
static const char *remedy_for(const struct report *report, const struct source_frame *last)
{
    VEC_EACH (module, &report->modules)
        if (last->pc >= module->start && last->pc < module->end)
            return module->remedy;
    return NULL;
}

static void print_short_stack(const struct printer *printer, const struct group *group)
{
    struct writer *out = printer->out;
    const struct view_thread *first = group->members.items[0];
    const struct report_thread *thread = first->thread;
    writer_put(out, "  ");
    put_members(out, &group->members);
    writer_put(out, ": ");
    put_short_end(out, first);
    writer_end_line(out);
    if (first->end != END_LOST || !thread->frame_count)
        return;
    const struct source_frame *last = &thread->frames[thread->frame_count - 1];
    writer_put(out, "      its last frame is ");
    put_frame(printer, last);
    writer_end_line(out);
    print_detail(out, STYLE_NOTICE, "to mend it: ", remedy_for(printer->report, last));
}

void print_explanation(const struct printer *printer, const struct groups *groups)
{
    print_notes(printer->out, printer->report);
    print_modules(printer->out, printer->report);
    if (printer->view.short_stacks)
        print_title(printer->out, "Why each short stack ended");
    VEC_EACH (group, &groups->list)
        if (group->members.items[0]->thread->end != END_COMPLETE)
            print_short_stack(printer, group);
}
