/* The finding that the process has crashed. */
#include "render/phrases.h"
#include "render/stack.h"
#include "report/names.h"
#include "report/signature.h"

static void put_text(const struct printer *printer, const struct finding *finding)
{
    struct writer *out = printer->out;
    const struct report_crash *crash = finding->data;
    const char *meaning = signal_code_meaning(crash->signal, crash->code);
    char signal[SIGNAL_NAME_SIZE];
    writer_put(out, crash->stack_overflow ? "stack overflow, " : "");
    writer_put(out, signal_name(crash->signal, signal));
    if (crash->has_address)
        writer_printf(out, " at address 0x%" PRIx64, crash->address);
    if (meaning && !crash->stack_overflow)
        writer_printf(out, " (%s)", meaning);
    writer_put(out, " in ");
    put_thread(out, crash->thread);
}

static void print_crash(const struct printer *printer, const struct finding *findings, size_t count,
                        size_t lines)
{
    struct writer *out = printer->out;
    const struct report_crash *crash = findings[count - 1].data;
    const struct view_thread *shown = view_find(&printer->view, crash->thread);
    char signature[CRASH_SIGNATURE_SIZE];
    crash_signature(printer->report, signature);
    begin_finding(printer, findings);
    writer_printf(out, "  signature %s", signature);
    writer_end_line(out);
    size_t first = 0;
    while (first < shown->uncut_count &&
           (size_t)(shown->frames[first].frame - crash->thread->frames) < crash->frame)
        first++;
    const size_t depth = printer->options->filter.depth;
    const size_t end = depth ? MIN(shown->uncut_count, first + depth) : shown->uncut_count;
    const size_t stop = print_frames(printer, &shown, 1, first, end, lines - 5);
    print_omission(printer->out, end - stop, "more frame");
    end_section(out);
}

void find_crash(struct printer *printer)
{
    const struct report_crash *crash = &printer->report->crash;
    if (!crash->thread)
        return;
    char signal[SIGNAL_NAME_SIZE];
    const char *cause =
        crash->stack_overflow ? "stack overflow" : signal_name(crash->signal, signal);
    struct finding finding = {.kind = FINDING_CRASH,
                              .severe = true,
                              .label = arena_printf(&printer->arena, "a crash (%s)", cause),
                              .data = crash,
                              .put_text = put_text,
                              .print = print_crash};
    VEC_PUSH(&finding.threads, crash->thread);
    findings_add(printer, finding);
}
