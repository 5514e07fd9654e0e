/* The finding that the JVM is stopping its Java threads, or has stopped them. */
#include "render/phrases.h"
#include "render/stack.h"
#include "report/collector.h"

enum { HOLDER_LINES = 5, NOTABLE_MS = 200 };

static void put_operation(struct writer *out, const struct collector_state *state)
{
    const bool lasting = state->safepoint_ms >= NOTABLE_MS;
    if (!state->operation && !lasting)
        return;
    writer_printf(out, " (%s%s", state->operation ?: "", state->operation && lasting ? ", " : "");
    if (lasting) {
        writer_put(out, "begun ");
        put_time_span(out, state->safepoint_ms);
        writer_put(out, " ago");
    }
    writer_put(out, ")");
}

static void put_text(const struct printer *printer, const struct finding *finding)
{
    struct writer *out = printer->out;
    const struct report_jvm *jvm = &printer->report->jvm;
    const size_t holders = finding->threads.count;
    if (jvm->collecting && !holders)
        writer_put(out, "a garbage collection is in progress");
    else if (jvm->at_safepoint && !holders)
        writer_put(out, "the JVM has stopped all Java threads for an operation");
    else
        writer_put(out, "the JVM is stopping all Java threads for an operation");
    put_operation(out, &jvm->collector);
    if (holders) {
        writer_put(out, ", and is held up by ");
        writer_count(out, holders, "thread");
    }
}

static void print_safepoint(const struct printer *printer, const struct finding *findings,
                            size_t count, size_t lines)
{
    struct writer *out = printer->out;
    const struct finding *finding = &findings[count - 1];
    const size_t holders = finding->threads.count, start = out->lines;
    begin_section(out, holders ? STYLE_FAULT : STYLE_NOTICE,
                  report_in_safepoint(&printer->report->jvm) ? "SAFEPOINT" : "COLLECTION");
    put_text(printer, finding);
    writer_end_line(out);
    size_t listed = 0;
    for (; listed < holders && out->lines - start + 4 <= lines; listed++) {
        const struct view_thread *shown =
            view_find(&printer->view, thread_running_on(finding->threads.items[listed]));
        const size_t depth = printer->options->filter.depth;
        writer_put(out, "  ");
        put_thread(out, shown->thread);
        writer_put(out, " has not stopped");
        writer_end_line(out);
        print_frames(printer, &shown, 1, 0, depth ? shown->frame_count : shown->uncut_count,
                     MIN(HOLDER_LINES, lines - (out->lines - start) - 2));
    }
    print_omission(out, holders - listed, "more thread");
    end_section(out);
}

void find_safepoint(struct printer *printer)
{
    const struct report_jvm *jvm = &printer->report->jvm;
    if (!report_in_safepoint(jvm) && !jvm->collecting)
        return;
    struct finding finding = {
        .kind = FINDING_SAFEPOINT, .put_text = put_text, .print = print_safepoint};
    VEC_EACH (thread, &printer->report->threads)
        if (thread_holds_up_safepoint(*thread))
            VEC_PUSH(&finding.threads, *thread);
    finding.severe = finding.threads.count > 0;
    finding.label = finding.severe    ? "a safepoint held up"
                    : jvm->collecting ? "a collection in progress"
                                      : "a safepoint in progress";
    findings_add(printer, finding);
}
