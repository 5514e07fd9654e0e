#include <ctype.h>

#include "render/phrases.h"

enum { MIN_SHARE = 7 };

const char *finding_kind_name(enum finding_kind kind)
{
    static const char *const names[] = {
        [FINDING_CRASH] = "crash",
        [FINDING_SIGNAL] = "signal",
        [FINDING_OUT_OF_MEMORY] = "out-of-memory",
        [FINDING_GC] = "gc",
        [FINDING_DEADLOCK] = "deadlock",
        [FINDING_STARVATION] = "starvation",
        [FINDING_EXIT] = "exit",
        [FINDING_SAFEPOINT] = "safepoint",
        [FINDING_CPU] = "cpu",
        [FINDING_IO] = "io",
        [FINDING_CONTENTION] = "contention",
    };
    return names[kind];
}

void findings_collect(struct printer *printer)
{
#define FINDER(name) name(printer);
#include "render/findings/finders.def"
#undef FINDER
}

void findings_add(struct printer *printer, struct finding finding)
{
    size_t place = printer->findings.count;
    VEC_PUSH(&printer->findings, finding);
    struct finding *items = printer->findings.items;
    for (; place && items[place - 1].kind > finding.kind; place--)
        items[place] = items[place - 1];
    items[place] = finding;
}

bool findings_have(const struct printer *printer, enum finding_kind kind)
{
    VEC_EACH (finding, &printer->findings)
        if (finding->kind == kind)
            return true;
    return false;
}

void findings_free(struct printer *printer)
{
    VEC_EACH (finding, &printer->findings)
        VEC_FREE(&finding->threads);
    VEC_FREE(&printer->findings);
    arena_free(&printer->arena);
}

bool finding_is_selected(const struct printer *printer, const struct finding *finding)
{
    VEC_EACH (thread, &finding->threads)
        if (view_find(&printer->view, *thread)->selected)
            return true;
    return !finding->threads.count || finding->kind == FINDING_OUT_OF_MEMORY ||
           finding->kind == FINDING_GC || finding->kind == FINDING_SAFEPOINT;
}

static void put_labels(const struct printer *printer, enum finding_kind from, enum finding_kind to,
                       size_t *items)
{
    const struct finding *all = printer->findings.items;
    for (size_t i = 0, count; i < printer->findings.count; i += count) {
        for (count = 1; i + count < printer->findings.count; count++)
            if (strcmp(all[i + count].label, all[i].label) != 0)
                break;
        if (all[i].kind < from || all[i].kind > to)
            continue;
        put_separator(printer->out, items);
        writer_style(printer->out, all[i].severe ? STYLE_FAULT : STYLE_NOTICE);
        if (all[i].counted)
            writer_count(printer->out, count, all[i].label);
        else
            writer_text(printer->out, all[i].label);
    }
}

void print_verdict(const struct printer *printer)
{
    struct writer *out = printer->out;
    size_t items = 0;
    put_label(out, "Found");
    put_labels(printer, FINDING_CRASH, FINDING_DEADLOCK, &items);
    if (!findings_have(printer, FINDING_DEADLOCK)) {
        put_separator(out, &items);
        writer_put(out,
                   printer->waits.all_checked ? "no deadlock" : "no cycle in what was checked");
    }
    put_labels(printer, FINDING_STARVATION, FINDING_CONTENTION, &items);
    writer_end_line(out);
}

void begin_finding(const struct printer *printer, const struct finding *finding)
{
    AUTO_FREE char *title = xstrdup(finding_kind_name(finding->kind));
    for (char *letter = title; *letter; letter++)
        *letter = (char)(*letter == '-' ? ' ' : toupper(*letter));
    begin_section(printer->out, finding->severe ? STYLE_FAULT : STYLE_NOTICE, title);
    finding->put_text(printer, finding);
    writer_end_line(printer->out);
}

void print_omission(struct writer *out, size_t count, const char *noun)
{
    if (!count)
        return;
    writer_style(out, STYLE_DIM);
    writer_put(out, "    ... ");
    writer_count(out, count, noun);
    writer_put(out, " in the list of threads");
    writer_end_line(out);
}

const struct view_frame *whereabouts(const struct printer *printer,
                                     const struct report_thread *thread)
{
    return view_whereabouts(view_find(&printer->view, thread));
}

void print_whereabouts(const struct printer *printer, const struct report_thread *thread)
{
    const struct view_frame *place = whereabouts(printer, thread);
    if (!place)
        return;
    writer_put(printer->out, "      at ");
    put_frame(printer, place->frame);
    writer_end_line(printer->out);
}

static void print_more_warnings(const struct printer *printer)
{
    const string_list *warnings = &printer->report->diagnostics.warnings;
    if (warnings->count <= WARNINGS_IN_HEADER)
        return;
    begin_section(printer->out, STYLE_NOTICE, "WARNINGS");
    writer_printf(printer->out, "%zu more", warnings->count - WARNINGS_IN_HEADER);
    writer_end_line(printer->out);
    for (size_t i = WARNINGS_IN_HEADER; i < warnings->count; i++) {
        writer_printf(printer->out, "  %s", warnings->items[i]);
        writer_end_line(printer->out);
    }
    end_section(printer->out);
}

/* Each run of findings gets a share of the first screen, so that a long one cannot push the next
 * out of sight; what it leaves out is in the list of threads. */
void print_findings(const struct printer *printer, size_t lines)
{
    VEC(struct finding) shown = {0};
    size_t runs = 0;
    VEC_EACH (finding, &printer->findings)
        if (finding->print && finding_is_selected(printer, finding)) {
            runs += !shown.count || shown.items[shown.count - 1].print != finding->print;
            VEC_PUSH(&shown, *finding);
        }
    const size_t start = printer->out->lines;
    for (size_t i = 0, count; i < shown.count; i += count) {
        const struct finding *first = &shown.items[i];
        for (count = 1; i + count < shown.count && first[count].print == first->print;)
            count++;
        const size_t taken = printer->out->lines - start + --runs * MIN_SHARE;
        first->print(printer, first, count, lines > taken + MIN_SHARE ? lines - taken : MIN_SHARE);
    }
    VEC_FREE(&shown);
    print_more_warnings(printer);
}
