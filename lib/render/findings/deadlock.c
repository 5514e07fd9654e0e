/* A finding for each cycle in the graph of waits. */
#include "render/phrases.h"

static void put_text(const struct printer *printer, const struct finding *finding)
{
    const size_t count = finding->threads.count;
    writer_count(printer->out, count, "thread");
    writer_put(printer->out, count == 1 ? " waits for itself" : " wait for each other");
}

static void print_deadlock(const struct printer *printer, const struct finding *finding,
                           size_t lines)
{
    struct writer *out = printer->out;
    const waiter_list *cycle = finding->data;
    const bool with_frames = 2 + 2 * cycle->count <= lines;
    const size_t listed = 2 + cycle->count <= lines ? cycle->count : lines - 3;
    begin_finding(printer, finding);
    for (size_t i = 0; i < listed; i++) {
        writer_put(out, "  ");
        put_thread(out, cycle->items[i]->thread);
        writer_put(out, " ");
        put_wait(out, cycle->items[i]);
        writer_end_line(out);
        if (with_frames)
            print_whereabouts(printer, cycle->items[i]->thread);
    }
    print_omission(out, cycle->count - listed, "more thread");
    end_section(out);
}

static void print_deadlocks(const struct printer *printer, const struct finding *findings,
                            size_t count, size_t lines)
{
    const size_t start = printer->out->lines;
    size_t omitted = 0;
    for (size_t i = 0; i < count; i++) {
        const size_t used = printer->out->lines - start;
        if (used && used + 3 + findings[i].threads.count > lines)
            omitted++;
        else
            print_deadlock(printer, &findings[i], lines - used - 1);
    }
    print_omission(printer->out, omitted, "more deadlock");
}

void find_deadlocks(struct printer *printer)
{
    VEC_EACH (cycle, &printer->waits.deadlocks) {
        struct finding finding = {.kind = FINDING_DEADLOCK,
                                  .severe = true,
                                  .label = "deadlock",
                                  .counted = true,
                                  .data = cycle,
                                  .put_text = put_text,
                                  .print = print_deadlocks};
        VEC_EACH (waiter, cycle)
            VEC_PUSH(&finding.threads, (*waiter)->thread);
        findings_add(printer, finding);
    }
}
