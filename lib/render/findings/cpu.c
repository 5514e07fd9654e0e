/* One finding for the threads that burn CPU. */
#include "render/activity.h"
#include "render/phrases.h"
#include "report/busy.h"

void put_cpu_use(struct writer *out, const struct cpu_use *use)
{
    writer_printf(out, "%.0f%% of a core for ",
                  MIN(100, 100 * (double)use->cpu_ns / (double)use->span_ns));
    put_time_span(out, use->span_ns / NS_PER_MS);
    if (use->queued_ns > use->span_ns / 4)
        writer_put(out, " on a busy machine");
}

/* `thread` may be a virtual one, whose CPU time is its carrier's. */
static void put_use(struct writer *out, const struct report_thread *thread)
{
    const struct thread_activity *activity = (thread->java.carrier ?: thread)->activity;
    const struct cpu_use *recent = &activity->recent;
    put_thread(out, thread);
    if (!recent->span_ns) {
        writer_put(out, " is running, and its CPU time is ");
        put_time_span(out, activity->total.cpu_ns / NS_PER_MS);
        return;
    }
    writer_put(out, " keeps computing: ");
    put_cpu_use(out, recent);
    if (recent->span_ns < activity->total.age_ns) {
        writer_put(out, "; CPU time ");
        put_time_span(out, activity->total.cpu_ns / NS_PER_MS);
    }
}

static void put_text(const struct printer *printer, const struct finding *finding)
{
    if (finding->threads.count == 1)
        put_use(printer->out, finding->threads.items[0]);
    else
        writer_printf(printer->out, "%zu threads burn CPU", finding->threads.count);
}

static void print_burners(const struct printer *printer, const struct finding *finding,
                          size_t count, size_t lines)
{
    enum { MAX_SHOWN = 4 };
    (void)count;
    const size_t total = finding->threads.count;
    const size_t shown = MIN(total, MIN(MAX(lines / 2, 2) - 1, MAX_SHOWN));
    begin_finding(printer, finding);
    for (size_t i = 0; i < shown; i++) {
        if (total > 1) {
            writer_put(printer->out, "  ");
            put_use(printer->out, finding->threads.items[i]);
            writer_end_line(printer->out);
        }
        print_whereabouts(printer, finding->threads.items[i]);
    }
    print_omission(printer->out, total - shown, "more thread");
    end_section(printer->out);
}

void find_cpu_burners(struct printer *printer)
{
    thread_refs burners = {0};
    busy_find_burners(printer->report, &burners);
    struct finding finding = {.kind = FINDING_CPU,
                              .label = burners.count > 1 ? "threads that burn CPU"
                                                         : "a thread that burns CPU",
                              .put_text = put_text,
                              .print = print_burners};
    VEC_EACH (thread, &burners)
        VEC_PUSH(&finding.threads, thread_running_on(*thread));
    if (burners.count)
        findings_add(printer, finding);
    VEC_FREE(&burners);
}
