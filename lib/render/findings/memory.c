/* The findings that the JVM is out of memory, or does little but collect. */
#include "render/phrases.h"
#include "report/collector.h"

static void put_heap(struct writer *out, const struct heap_use *heap)
{
    put_share_of_bytes(out, heap->tenured_used, heap->tenured_max);
    writer_put(out, heap->tenured_max < heap->max ? " of its old generation" : "");
}

static void put_heap_text(const struct printer *printer, const struct finding *finding)
{
    struct writer *out = printer->out;
    const struct memory_verdict *verdict = finding->data;
    if (verdict->heap_full)
        writer_put(out, "the Java heap is full, and ");
    if (finding->kind == FINDING_OUT_OF_MEMORY) {
        writer_put(out, "the JVM has thrown ");
        writer_count(out, printer->report->jvm.vitals.other_memory_errors, "OutOfMemoryError");
    } else if (verdict->thrashing) {
        writer_put(out, "the JVM does little but collect");
    } else {
        writer_put(out, printer->report->jvm.vitals.last_full.known
                            ? "a full collection could not make room"
                            : "threads wait for the collector to make room");
    }
}

static void print_effort(struct writer *out, const struct jvm_vitals *vitals,
                         const struct memory_verdict *verdict)
{
    const struct full_collection *last = &vitals->last_full;
    if (verdict->back_to_back) {
        writer_put(out, last->in_progress ? "  full collections take "
                                          : "  the last full collection took ");
        put_time_span(out, last->duration_ns / NS_PER_MS);
        writer_put(out, last->in_progress ? " on average, and this one began " : ", and ended ");
        if (last->in_progress) {
            put_time_span(out, last->respite_ns / NS_PER_MS);
            writer_put(out, " after the one before");
        } else {
            writer_put(out, "just before the capture");
        }
    } else {
        writer_put(out, "  collections have paused the JVM for ");
        put_time_span(out, vitals->pause_ms);
        writer_put(out, " of its ");
        put_time_span(out, vitals->uptime_ms);
    }
    if (last->by_request)
        writer_put(out, "; the last was asked for with System.gc()");
    writer_end_line(out);
}

static void print_allocators(const struct printer *printer, const struct finding *finding)
{
    struct writer *out = printer->out;
    const struct report_thread *first[NAMES_IN_LIST] = {0};
    memcpy(first, finding->threads.items,
           MIN(finding->threads.count, NAMES_IN_LIST) * sizeof *first);
    writer_put(out, "  waiting for memory: ");
    put_names(out, first, finding->threads.count);
    writer_end_line(out);
}

/* There are two if the JVM is out of memory and also thrashes. The heap is described once. */
static void print_heap_findings(const struct printer *printer, const struct finding *findings,
                                size_t count, size_t lines)
{
    struct writer *out = printer->out;
    const struct memory_verdict *verdict = findings->data;
    const struct jvm_vitals *vitals = &printer->report->jvm.vitals;
    (void)lines;
    for (const struct finding *finding = findings; finding < findings + count; finding++) {
        const bool on_heap = finding == findings && (verdict->heap_full || verdict->out_of_memory);
        begin_finding(printer, finding);
        if (finding->kind == FINDING_GC && verdict->thrashing)
            print_effort(out, vitals, verdict);
        if (finding == findings && finding->threads.count)
            print_allocators(printer, finding);
        if (on_heap) {
            writer_put(out, "  in use: ");
            put_heap(out, &vitals->heap);
            writer_put(out, "; `corestack heap` on a full core says what holds it");
            writer_end_line(out);
        }
        end_section(out);
    }
}

static void put_metaspace_text(const struct printer *printer, const struct finding *finding)
{
    const struct jvm_vitals *vitals = &printer->report->jvm.vitals;
    (void)finding;
    writer_put(printer->out,
               "Metaspace, where classes are kept, has run out, and the JVM has thrown ");
    writer_count(printer->out, vitals->metaspace_errors + vitals->other_memory_errors,
                 "OutOfMemoryError");
}

static void print_sentence(const struct printer *printer, const struct finding *findings,
                           size_t count, size_t lines)
{
    (void)lines;
    for (size_t i = 0; i < count; i++) {
        begin_finding(printer, &findings[i]);
        end_section(printer->out);
    }
}

static void add_heap_finding(struct printer *printer, const struct memory_verdict *verdict,
                             enum finding_kind kind, const char *label)
{
    struct finding finding = {.kind = kind,
                              .severe = true,
                              .label = label,
                              .data = arena_copy(&printer->arena, verdict, sizeof *verdict),
                              .put_text = put_heap_text,
                              .print = print_heap_findings};
    VEC_EACH (thread, &printer->report->threads)
        if (thread_waits_for_memory(*thread))
            VEC_PUSH(&finding.threads, thread_running_on(*thread));
    findings_add(printer, finding);
}

void find_memory_trouble(struct printer *printer)
{
    const struct memory_verdict verdict = collector_judge(printer->report);
    if (verdict.out_of_metaspace)
        findings_add(printer, (struct finding){.kind = FINDING_OUT_OF_MEMORY,
                                               .severe = true,
                                               .label = "out of Metaspace",
                                               .put_text = put_metaspace_text,
                                               .print = print_sentence});
    if (verdict.out_of_memory)
        add_heap_finding(printer, &verdict, FINDING_OUT_OF_MEMORY, "out of memory");
    if (verdict.thrashing)
        add_heap_finding(printer, &verdict, FINDING_GC, "constant collections");
    else if (verdict.heap_full && !verdict.out_of_memory)
        add_heap_finding(printer, &verdict, FINDING_GC,
                         printer->report->jvm.vitals.last_full.known ? "a full heap"
                                                                     : "an allocation stall");
}
