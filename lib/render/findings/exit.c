/* The finding that threads keep a JVM from exiting. */
#include "render/printer.h"

static void put_text(const struct printer *printer, const struct finding *finding)
{
    writer_text(printer->out, finding->label);
}

void find_left_attached(struct printer *printer)
{
    struct finding finding = {.kind = FINDING_EXIT, .put_text = put_text};
    VEC_EACH (thread, &printer->report->threads)
        if ((*thread)->java.left_attached)
            VEC_PUSH(&finding.threads, *thread);
    const size_t count = finding.threads.count;
    if (!count)
        return;
    finding.label = arena_printf(&printer->arena, "%zu thread%s that ended without detaching",
                                 count, count == 1 ? "" : "s");
    findings_add(printer, finding);
}
