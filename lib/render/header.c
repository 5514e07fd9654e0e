/* The lines that open a report: which process, and the verdict. */
#include "render/printer.h"

static void print_thread_counts(const struct printer *printer, const struct groups *groups)
{
    struct writer *out = printer->out;
    const size_t total = printer->report->threads.count;
    size_t virtual_count = 0, items = 0;
    VEC_EACH (thread, &printer->report->threads)
        virtual_count += (*thread)->java.is_virtual;
    put_label(out, "Threads");
    writer_decimal(out, total - virtual_count);
    if (virtual_count)
        writer_printf(out, " and %zu virtual", virtual_count);
    if (printer->view.threads.count < total)
        writer_printf(out, ", %zu selected", printer->view.threads.count);
    writer_put(out, total ? ": " : "");
    for (enum role role = 0; role < ROLE_COUNT; role++)
        if (groups->role_counts[role]) {
            put_separator(out, &items);
            writer_printf(out, "%zu %s", groups->role_counts[role], role_name(role));
        }
    writer_end_line(out);
}

static void print_wholeness(const struct printer *printer)
{
    struct writer *out = printer->out;
    put_label(out, "Stacks");
    if (printer->view.short_stacks) {
        writer_style(out, STYLE_NOTICE);
        writer_printf(out, "%zu of %zu not whole (--explain says why)", printer->view.short_stacks,
                      printer->view.threads.count);
    } else {
        writer_put(out, "all whole");
    }
    writer_end_line(out);
    print_warnings(out, &printer->report->diagnostics, WARNINGS_IN_HEADER);
}

static void print_checks(struct writer *out, const struct report *report)
{
    const struct {
        const char *name;
        bool applies, checked;
    } kinds[] = {
        {"Java monitors", report->jvm.present, report->jvm.monitors_checked},
        {"java.util.concurrent locks", report->jvm.present, report->jvm.synchronizers_checked},
        {"pthread mutexes", true, report->mutexes_checked},
        {"thread pools", report->jvm.pools_unread, false},
        {"CPU use, sockets", report->jvm.present && !report->has_cpu_times, false},
    };
    size_t items = 0, missed = 0;
    put_label(out, "Checked");
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        if (kinds[i].applies && kinds[i].checked) {
            put_separator(out, &items);
            writer_put(out, kinds[i].name);
        }
    writer_put(out, items ? "" : "no locks");
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        if (kinds[i].applies && !kinds[i].checked) {
            writer_style(out, STYLE_NOTICE);
            writer_put(out, missed++ ? ", " : "; could not check ");
            writer_put(out, kinds[i].name);
        }
    writer_end_line(out);
}

static void print_unchecked(struct writer *out, const struct wait_graph *waits)
{
    enum { KINDS_IN_LINE = 4 };
    size_t total = 0, items = 0;
    VEC_EACH (kind, &waits->unchecked)
        total += kind->count;
    if (!total)
        return;
    put_label(out, "Unchecked");
    writer_count(out, total, "wait");
    writer_put(out, " with no owner to follow: ");
    for (size_t i = 0; i < MIN(waits->unchecked.count, KINDS_IN_LINE); i++) {
        const struct unchecked_waits *kind = &waits->unchecked.items[i];
        put_separator(out, &items);
        writer_printf(out, "%s (%zu)", kind->what, kind->count);
        total -= kind->count;
    }
    if (total)
        writer_printf(out, " and %zu more", total);
    writer_end_line(out);
}

void print_header(const struct printer *printer, const struct groups *groups)
{
    print_identity(printer->out, &printer->report->process, &printer->report->jvm);
    print_thread_counts(printer, groups);
    print_wholeness(printer);
    print_checks(printer->out, printer->report);
    print_unchecked(printer->out, &printer->waits);
    print_verdict(printer);
}
