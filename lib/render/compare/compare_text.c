/* The verdicts first, and then the last capture's stacks of the threads that got nowhere. */
#include "render/compare/compare_render.h"

#include "render/activity.h"
#include "render/page/page.h"
#include "render/phrases.h"
#include "report/abridge.h"

enum { ITEMS_IN_SECTION = 4 };

struct page {
    const struct comparison *comparison;
    struct printer printer; /* Of the last capture. */
    /* Its groups, split by verdict. Only those that get a stack have any. */
    struct groups groups[VERDICT_UNKNOWN + 1];
};

static const char *words_for(enum verdict verdict)
{
    return verdict_name(verdict) ?: "at the same place";
}

static void split_groups(struct page *page)
{
    const struct printer *printer = &page->printer;
    for (enum verdict verdict = 0; verdict <= VERDICT_UNKNOWN; verdict++) {
        struct view part = printer->view;
        part.threads = (view_thread_list){0};
        VEC_EACH (shown, &printer->view.threads) {
            const struct thread_history *history =
                comparison_find(page->comparison, (*shown)->thread);
            if (history && history->verdict == verdict)
                VEC_PUSH(&part.threads, *shown);
        }
        groups_build(&page->groups[verdict], printer->report, &part, &printer->waits,
                     !printer->options->full);
        VEC_FREE(&part.threads);
    }
}

static void put_counts(struct writer *out, const struct comparison *comparison, enum verdict from,
                       enum verdict to, size_t *items)
{
    for (enum verdict verdict = from; verdict <= to; verdict++) {
        if (!comparison->counts[verdict])
            continue;
        put_separator(out, items);
        writer_style(out, verdict <= VERDICT_UNKNOWN ? STYLE_NOTICE : STYLE_PLAIN);
        writer_count(out, comparison->counts[verdict], "thread");
        writer_printf(out, " %s", words_for(verdict));
    }
}

static void print_head(const struct page *page)
{
    const struct comparison *comparison = page->comparison;
    const struct report *last = page->printer.report;
    struct writer *out = page->printer.out;
    writer_tag(out, "<pre class=header>");
    print_identity(out, &last->process, &last->jvm);
    put_label(out, "Compared");
    writer_count(out, comparison->moments.count, "capture");
    if (comparison->span_ns) {
        writer_put(out, " over ");
        put_time_span(out, comparison->span_ns / NS_PER_MS);
    }
    writer_end_line(out);

    size_t items = 0, growing = 0;
    put_label(out, "Found");
    put_counts(out, comparison, VERDICT_SPINNING, VERDICT_UNKNOWN, &items);
    VEC_EACH (queue, &comparison->queues)
        growing += queue->grows;
    if (growing) {
        put_separator(out, &items);
        writer_count(out, growing, "growing queue");
    }
    writer_put(out, items ? "" : "no thread that is stuck or spinning");
    writer_end_line(out);

    items = 0;
    put_label(out, "Others");
    put_counts(out, comparison, VERDICT_MOVING, VERDICT_IDLE, &items);
    writer_put(out, items ? "" : "none");
    writer_end_line(out);
    print_warnings(out, &comparison->diagnostics, SIZE_MAX);
    writer_tag(out, "</pre>\n");
}

static void print_rest(struct writer *out, size_t count, const char *noun)
{
    if (!count)
        return;
    writer_style(out, STYLE_DIM);
    writer_put(out, "  ... ");
    writer_count(out, count, noun);
    writer_put(out, "; --full lists all");
    writer_end_line(out);
}

static size_t count_shown(const struct page *page, size_t count)
{
    return page->printer.options->full ? count : MIN(count, ITEMS_IN_SECTION);
}

static void begin_verdict(const struct page *page, enum verdict verdict)
{
    static const char *const texts[VERDICT_COUNT][2] = {
        [VERDICT_SPINNING] = {"SPINNING", "computed without a break, within one call"},
        [VERDICT_STUCK] = {"STUCK", "stayed at one place, in the middle of some work"},
        [VERDICT_UNKNOWN] = {"SAME PLACE", "may have been stuck, or come back there"},
        [VERDICT_MOVING] = {"MOVING", "ran in between; the busiest first"},
        [VERDICT_STARTED] = {"STARTED", "began after the first capture"},
        [VERDICT_ENDED] = {"ENDED", "did not last until the last capture"}};
    struct writer *out = page->printer.out;
    begin_section(out, verdict <= VERDICT_UNKNOWN ? STYLE_NOTICE : STYLE_NAME, texts[verdict][0]);
    writer_count(out, page->comparison->counts[verdict], "thread");
    writer_printf(out, " %s", texts[verdict][1]);
    writer_end_line(out);
}

/* One line or two for each thread. */
static void print_each(const struct page *page, enum verdict verdict)
{
    const struct comparison *comparison = page->comparison;
    struct writer *out = page->printer.out;
    const size_t count = comparison->counts[verdict], shown = count_shown(page, count);
    if (!count)
        return;
    size_t first = 0;
    for (enum verdict earlier = 0; earlier < verdict; earlier++)
        first += comparison->counts[earlier];
    begin_verdict(page, verdict);
    for (size_t i = first; i < first + shown; i++) {
        const struct thread_history *history = comparison->threads.items[i];
        const bool is_busy = verdict != VERDICT_ENDED && history->has_cpu && history->use.span_ns &&
                             history->use.cpu_ns >= history->use.span_ns / 100;
        writer_put(out, "  ");
        put_thread(out, history->last);
        if (is_busy) {
            writer_put(out, ": ");
            put_cpu_use(out, &history->use);
        } else if (verdict == VERDICT_MOVING && history->has_cpu) {
            writer_put(out, ": CPU time ");
            put_time_span(out, history->use.cpu_ns / NS_PER_MS);
        }
        writer_end_line(out);
        if (is_busy)
            print_whereabouts(&page->printer, history->last);
    }
    print_rest(out, count - shown, "more thread");
    end_section(out);
}

static void print_by_place(const struct page *page, enum verdict verdict)
{
    const struct printer *printer = &page->printer;
    const struct groups *groups = &page->groups[verdict];
    const size_t shown = count_shown(page, groups->list.count);
    if (!shown)
        return;
    begin_verdict(page, verdict);
    for (const struct group *group = groups->list.items; group < groups->list.items + shown;
         group++) {
        const struct report_thread *first = group->members.items[0]->thread;
        const struct waiter *waiter = wait_graph_waiter(&printer->waits, first);
        writer_put(printer->out, "  ");
        put_members(printer->out, &group->members);
        writer_put(printer->out, group->role == ROLE_DEADLOCKED ? ": deadlocked"
                                 : group->holds_wanted_lock     ? ": others wait for it"
                                                                : "");
        writer_end_line(printer->out);
        if (waiter) {
            writer_put(printer->out, "    ");
            put_wait(printer->out, waiter);
            writer_end_line(printer->out);
        }
        print_peers(printer->out, &group->members, "    ");
        print_whereabouts(printer, first);
    }
    print_rest(printer->out, groups->list.count - shown, "more place");
    end_section(printer->out);
}

static void print_growing_queues(const struct page *page)
{
    enum { MAX_LENGTHS = 6 };
    struct writer *out = page->printer.out;
    const size_t count = page->comparison->moments.count;
    VEC_EACH (queue, &page->comparison->queues) {
        if (!queue->grows)
            continue;
        begin_section(out, STYLE_NOTICE, "QUEUE GROWS");
        writer_printf(out, "the pool \"%s*\", of ", queue->pool->name);
        writer_count(out, queue->pool->size, "worker");
        writer_put(out, ", had ");
        for (size_t i = 0; i + 1 < MIN(count, MAX_LENGTHS); i++)
            writer_printf(out, "%" PRId64 ", ", queue->lengths[i]);
        writer_printf(out, "%sthen %" PRId64 " tasks waiting", count > MAX_LENGTHS ? "... " : "",
                      queue->lengths[count - 1]);
        writer_end_line(out);
        end_section(out);
    }
}

static void print_stacks(const struct page *page)
{
    struct writer *out = page->printer.out;
    const bool is_whole = page->printer.options->full || out->markup == MARKUP_HTML;
    struct abridger abridger = {0};
    for (enum verdict verdict = 0; verdict <= VERDICT_UNKNOWN; verdict++) {
        if (!page->groups[verdict].list.count)
            continue;
        writer_put(out, out->markup == MARKUP_HTML ? "<section class=threads><h2>" : "\n");
        writer_style(out, STYLE_NAME);
        writer_printf(out, "Threads that are %s, as of the last capture", words_for(verdict));
        writer_end_line(out);
        writer_tag(out, "</h2>");
        VEC_EACH (group, &page->groups[verdict].list) {
            writer_put(out, out->markup == MARKUP_HTML ? "<details open>" : "\n");
            print_group(&page->printer, group, is_whole ? NULL : &abridger);
            writer_tag(out, "</details>\n");
        }
        writer_tag(out, "</section>\n");
    }
    abridger_free(&abridger);
}

void compare_render(struct writer *out, const struct render_options *options,
                    const struct comparison *comparison)
{
    if (options->format == FORMAT_JSON) {
        print_compare_json(out, comparison);
        return;
    }
    const struct report *last = comparison_last(comparison);
    struct page page = {comparison, .printer = {.out = out, .options = options, .report = last}};
    view_build(&page.printer.view, last, &options->filter);
    wait_graph_build(&page.printer.waits, last);
    split_groups(&page);
    begin_page(out, PAGE_THREADS, "corestack compare", &last->process);
    writer_tag(out, "<article>\n");
    print_head(&page);
    print_each(&page, VERDICT_SPINNING);
    print_growing_queues(&page);
    print_by_place(&page, VERDICT_STUCK);
    print_by_place(&page, VERDICT_UNKNOWN);
    for (enum verdict verdict = VERDICT_MOVING; verdict < VERDICT_IDLE; verdict++)
        print_each(&page, verdict);
    print_stacks(&page);
    writer_tag(out, "</article>\n");
    end_page(out, PAGE_THREADS);
    for (size_t i = 0; i < ARRAY_SIZE(page.groups); i++)
        groups_free(&page.groups[i]);
    wait_graph_free(&page.printer.waits);
    view_free(&page.printer.view);
}
