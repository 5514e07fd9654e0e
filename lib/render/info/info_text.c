#include "base/text.h"
#include "render/info/info_render.h"

enum { LOADERS_SHOWN = 5, LINE_WIDTH = 100, BAR_WIDTH = 20, FLAG_WIDTH = 48 };

#define SIZE(bytes) size_text(bytes).text

static void print_resident(struct writer *out, const struct info_report *report)
{
    const struct memory_account *account = &report->memory;
    const uint64_t *figures = report->figures.values;
    put_label(out, "Memory");
    writer_style(out, STYLE_NAME);
    writer_printf(out, "%s%s", account->is_recorded ? "" : "about ", SIZE(account->total));
    writer_style(out, STYLE_PLAIN);
    writer_put(out, account->is_recorded ? " resident" : ", without mapped files");
    if (account->repeated)
        writer_printf(out, "; RSS says %s, since ZGC maps its heap three times",
                      SIZE(account->total + account->repeated));
    else if (figures[FIGURE_RSS_PEAK] > account->total + account->total / 20)
        writer_printf(out, ", %s at most so far", SIZE(figures[FIGURE_RSS_PEAK]));
    if (figures[FIGURE_SWAP])
        writer_printf(out, ", %s more in swap", SIZE(figures[FIGURE_SWAP]));
    if (figures[FIGURE_PAGE_TABLES] >= MIB)
        writer_printf(out, ", and %s of page tables", SIZE(figures[FIGURE_PAGE_TABLES]));
    writer_end_line(out);
}

static void print_cgroup(struct writer *out, const struct figures *all)
{
    const uint64_t *figures = all->values;
    if (!all->known[FIGURE_CGROUP_LIMIT])
        return;
    put_label(out, "Cgroup");
    if (figures[FIGURE_CGROUP_LIMIT]) {
        put_share_of_bytes(out, figures[FIGURE_CGROUP_USED], figures[FIGURE_CGROUP_LIMIT]);
        writer_printf(out, ", of which %s is cached files", SIZE(figures[FIGURE_CGROUP_CACHE]));
    } else {
        writer_put(out, "no limit on memory");
    }
    if (figures[FIGURE_CGROUP_KILLS]) {
        writer_put(out, ", ");
        writer_style(out, STYLE_NOTICE);
        writer_count(out, figures[FIGURE_CGROUP_KILLS], "kill");
        writer_put(out, " for lack of memory");
    }
    writer_end_line(out);
}

/* Continues a line that has `column` characters, and goes on in indented ones. A page wraps text
 * by itself. */
static void print_wrapped(struct writer *out, size_t column, const char *text)
{
    while (out->markup != MARKUP_HTML && column + strlen(text) > LINE_WIDTH) {
        const char *cut = memrchr(text, ' ', LINE_WIDTH - column);
        if (!cut)
            break;
        writer_printf(out, "%.*s", (int)(cut - text), text);
        writer_end_line(out);
        writer_put(out, "  ");
        column = 2;
        text = cut + 1;
    }
    writer_text(out, text);
    writer_end_line(out);
}

static void print_findings(struct writer *out, const struct info_view *view)
{
    VEC_EACH (finding, &view->findings) {
        begin_section(out, finding->is_severe ? STYLE_FAULT : STYLE_NOTICE, finding->title);
        print_wrapped(out, strlen(finding->title) + 2, finding->text);
        writer_put(out, "  ");
        print_wrapped(out, 2, finding->remedy);
        end_section(out);
    }
}

/* Starts a part of the report. `writer_tag(out, "</pre>")` ends it. */
static void begin_part(struct writer *out, const char *title)
{
    if (out->markup != MARKUP_HTML)
        writer_end_line(out);
    writer_tag(out, "<h2>");
    writer_style(out, STYLE_NAME);
    writer_text(out, title);
    writer_end_line(out);
    writer_tag(out, "</h2><pre class=table>");
}

static void put_kind_detail(struct writer *out, const struct info_report *report,
                            enum memory_kind kind)
{
    const struct memory_account *account = &report->memory;
    if (account->unknown[kind]) {
        if (kind == MEMORY_FILES)
            writer_put(out, "a core holds only parts of them");
        else if (kind == MEMORY_DIRECT)
            writer_put(out, "the JDK's count cannot be read");
        else
            writer_printf(out, "in other: %s is not looked into",
                          account->allocator ?: "an allocator that is not glibc's");
    } else if (kind == MEMORY_JAVA_HEAP && report->jvm.vitals.heap.known) {
        writer_printf(out, "may grow to %s", SIZE(report->jvm.vitals.heap.max));
    } else if (kind == MEMORY_METASPACE && report->metaspace_limit) {
        writer_printf(out, "may grow to %s", SIZE(report->metaspace_limit));
    } else if (kind == MEMORY_STACKS) {
        writer_count(out, report->threads, "thread");
    } else if (kind == MEMORY_DIRECT && report->direct_count.value) {
        writer_count(out, report->direct_count.value, "buffer");
        if (report->direct_limit.known)
            writer_printf(out, "; may grow to %s", SIZE(report->direct_limit.value));
    } else if (kind == MEMORY_MALLOC && report->netty_bytes.known) {
        writer_printf(out, "Netty has allocated %s", SIZE(report->netty_bytes.value));
    } else if (kind == MEMORY_MALLOC_FREE) {
        writer_count(out, account->malloc.arenas, "arena");
    } else if (kind == MEMORY_FILES) {
        writer_printf(out, "%s is programs and libraries", SIZE(account->modules));
    } else if (kind == MEMORY_OTHER && account->allocator && !account->unknown[MEMORY_MALLOC]) {
        writer_printf(out, "%s is loaded too", account->allocator);
    }
}

static void print_kind(struct writer *out, const struct info_report *report, enum memory_kind kind)
{
    const struct memory_account *account = &report->memory;
    const double share = (double)account->resident[kind] / (double)MAX(account->total, 1);
    const int bar = (int)(share * BAR_WIDTH + 0.5);
    struct writer detail = {0};
    put_kind_detail(&detail, report, kind);
    const char *text = writer_take(&detail);
    writer_printf(out, "  %-19s", memory_kind_names(kind).text);
    if (account->unknown[kind])
        writer_printf(out, "%10s     ", "unknown");
    else
        writer_printf(out, "%10s %3.0f%%", SIZE(account->resident[kind]), 100 * share);
    writer_style(out, STYLE_PROGRAM);
    if (bar || *text)
        writer_printf(out, "  %-*.*s", *text ? BAR_WIDTH + 1 : 0, bar, "####################");
    writer_style(out, STYLE_DIM);
    writer_text(out, text);
    writer_end_line(out);
    VEC_FREE(&detail.bytes);
}

static void print_kinds(struct writer *out, const struct info_report *report)
{
    const struct memory_account *account = &report->memory;
    enum memory_kind order[MEMORY_KINDS];
    memory_kinds_by_size(account, order);
    begin_part(out, account->is_recorded ? "Resident memory" : "Memory that holds data");
    for (size_t i = 0; i < MEMORY_KINDS; i++)
        if (report->jvm.present || account->resident[order[i]] || account->unknown[order[i]])
            print_kind(out, report, order[i]);
    if (!account->is_recorded) {
        writer_put(out, "  ");
        print_wrapped(out, 2,
                      "This core does not say what was resident; one from snapcore, with its .meta "
                      "file, does. These figures count the pages that are not all zeros, and "
                      "direct buffers whole. They include what was swapped out.");
    }
    writer_tag(out, "</pre>");
}

static void print_spaces(struct writer *out, const struct info_report *report)
{
    VEC_EACH (space, &report->spaces) {
        put_label(out, space == report->spaces.items ? "Spaces" : "");
        writer_printf(out, "%-9s%10s used of %s", space->name, SIZE(space->used),
                      SIZE(space->committed));
        writer_end_line(out);
    }
}

static void print_pauses(struct writer *out, const struct info_report *report)
{
    VEC_EACH (collector, &report->collectors) {
        put_label(out, collector == report->collectors.items ? "Collector" : "");
        writer_printf(out, "%s: %" PRIu64, collector->name, collector->count);
        if (collector->count) {
            writer_put(out, ", in ");
            put_time_span(out, collector->ms);
        }
        writer_end_line(out);
    }
    if (report->last_gc_cause) {
        put_label(out, "");
        writer_printf(out, "the last cause: %s", report->last_gc_cause);
        writer_end_line(out);
    }
    put_label(out, "Stops");
    if (report->safepoints.known) {
        writer_count(out, report->safepoints.value, "safepoint");
        writer_put(out, ", ");
        put_time_span(out, report->safepoint_ms.value);
        writer_put(out, " in all, of which ");
        put_time_span(out, report->safepoint_sync_ms.value);
        writer_put(out, " went on waiting for threads to stop");
    } else {
        writer_put(out,
                   "unknown: the JVM's counters are off (-XX:-UsePerfData), or not in the core");
    }
    writer_end_line(out);
}

static void print_classes(struct writer *out, const struct info_view *view)
{
    const struct info_report *report = view->report;
    if (!report->classes.known)
        return;
    uint64_t loaders = 0;
    VEC_EACH (loader, &report->loaders)
        loaders += loader->count;
    put_label(out, "Classes");
    writer_printf(out, "%" PRIu64 " in ", report->classes.value);
    writer_count(out, loaders, "loader");
    if (report->unloaded_classes.value)
        writer_printf(out, "; %" PRIu64 " more were unloaded", report->unloaded_classes.value);
    writer_end_line(out);
    const size_t shown = MIN(report->loaders.count, view->full ? SIZE_MAX : LOADERS_SHOWN);
    for (size_t i = 0; i < shown; i++) {
        const struct info_loader *loader = &report->loaders.items[i];
        put_label(out, "");
        writer_printf(out, "%7" PRIu64 " in ", loader->classes);
        if (loader->class_name)
            writer_printf(out, "%" PRIu64 " %s", loader->count, loader->class_name);
        else
            writer_put(out, "the boot loader");
        writer_end_line(out);
    }
}

static void print_jvm_facts(struct writer *out, const struct info_view *view)
{
    const struct info_report *report = view->report;
    begin_part(out, "The JVM");
    print_spaces(out, report);
    print_pauses(out, report);
    print_classes(out, view);
    if (report->code_used.known && report->code_limit) {
        put_label(out, "Code");
        put_share_of_bytes(out, report->code_used.value, report->code_limit);
        writer_put(out, " of the code cache");
        writer_end_line(out);
    }
    writer_tag(out, "</pre>");
}

/* Prints "12 of 1024" and goes on, or just the count if there is no limit. */
static void put_count_of(struct writer *out, uint64_t count, uint64_t limit)
{
    writer_decimal(out, count);
    if (limit)
        writer_printf(out, " of %" PRIu64, limit);
}

static void print_descriptors(struct writer *out, const uint64_t *figures)
{
    static const char *const NOUNS[FIGURE_COUNT] = {[FIGURE_FILES] = "file",
                                                    [FIGURE_DELETED_FILES] = "deleted file",
                                                    [FIGURE_DEVICES] = "device",
                                                    [FIGURE_PIPES] = "pipe",
                                                    [FIGURE_EPOLLS] = "epoll set",
                                                    [FIGURE_EVENTS] = "eventfd",
                                                    [FIGURE_TCP_LISTENING] = "TCP listener",
                                                    [FIGURE_TCP_ESTABLISHED] = "TCP connection",
                                                    [FIGURE_TCP_CLOSE_WAIT] = "CLOSE_WAIT socket",
                                                    [FIGURE_TCP_OTHER] = "other TCP socket",
                                                    [FIGURE_UDP_SOCKETS] = "UDP socket",
                                                    [FIGURE_UNIX_SOCKETS] = "Unix socket",
                                                    [FIGURE_OTHER_SOCKETS] = "other socket",
                                                    [FIGURE_OTHER_DESCRIPTORS] = "other"};
    put_label(out, "Open");
    put_count_of(out, figures[FIGURE_DESCRIPTORS], figures[FIGURE_DESCRIPTOR_LIMIT]);
    writer_put(out, figures[FIGURE_DESCRIPTORS] ? " descriptors: " : " descriptors");
    size_t items = 0;
    for (enum figure kind = FIRST_DESCRIPTOR_KIND; kind < FIGURE_COUNT; kind++)
        if (figures[kind]) {
            put_separator(out, &items);
            writer_count(out, figures[kind], NOUNS[kind]);
        }
    writer_end_line(out);
}

static void print_limits(struct writer *out, const struct info_report *report)
{
    const uint64_t *figures = report->figures.values;
    begin_part(out, "Resources and limits");
    put_label(out, "Threads");
    writer_decimal(out, report->threads);
    if (report->jvm.present)
        writer_printf(out, ", of which %" PRIu64 " are Java threads", report->java_threads);
    if (figures[FIGURE_CGROUP_THREAD_LIMIT]) {
        writer_put(out, "; the cgroup has ");
        put_count_of(out, figures[FIGURE_CGROUP_THREADS], figures[FIGURE_CGROUP_THREAD_LIMIT]);
    }
    if (figures[FIGURE_USER_THREAD_LIMIT])
        writer_printf(out, "; the user may have %" PRIu64, figures[FIGURE_USER_THREAD_LIMIT]);
    writer_end_line(out);
    if (figures[FIGURE_CGROUP_MILLICPUS]) {
        put_label(out, "CPUs");
        writer_printf(out, "the cgroup's quota is %g",
                      (double)figures[FIGURE_CGROUP_MILLICPUS] / 1000);
        writer_end_line(out);
    }
    put_label(out, "Mappings");
    put_count_of(out, report->mappings, figures[FIGURE_MAPPING_LIMIT]);
    if (figures[FIGURE_ADDRESS_SPACE_LIMIT]) {
        writer_put(out, ", with ");
        put_share_of_bytes(out, figures[FIGURE_ADDRESS_SPACE], figures[FIGURE_ADDRESS_SPACE_LIMIT]);
        writer_put(out, " of address space");
    }
    writer_end_line(out);
    if (report->figures.known[FIGURE_DESCRIPTORS]) {
        print_descriptors(out, figures);
    } else {
        put_label(out, "Open");
        writer_put(out, "unknown: the capture has no list of descriptors");
        writer_end_line(out);
    }
    writer_tag(out, "</pre>");
}

static void print_flags(struct writer *out, const struct info_view *view)
{
    size_t defaults = 0;
    begin_part(out, "Flags");
    VEC_EACH (flag, &view->report->flags) {
        if (flag->is_default && !view->full) {
            defaults++;
            continue;
        }
        const char *value = flag->value ?: view->report->has_values ? "?" : "(needs --values)";
        const size_t length = strlen(flag->name) + strlen(" = ") + strlen(value);
        writer_style(out, flag->is_default || flag->is_chosen_by_jvm ? STYLE_PLAIN : STYLE_NAME);
        writer_printf(out, "  %s = %s", flag->name, value);
        writer_style(out, STYLE_DIM);
        writer_printf(out, "%*s %s", (int)(FLAG_WIDTH - MIN(length, FLAG_WIDTH)), "",
                      flag->origin ?: "?");
        writer_end_line(out);
    }
    if (defaults) {
        writer_style(out, STYLE_DIM);
        writer_printf(out, "  and %zu with their defaults, which --full lists", defaults);
        writer_end_line(out);
    }
    writer_tag(out, "</pre>");
}

static void print_texts(struct writer *out, const struct info_text *texts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        writer_printf(out, "  %s=%s", texts[i].name, texts[i].value);
        writer_end_line(out);
    }
}

static void print_values(struct writer *out, const struct info_report *report)
{
    begin_part(out, "Command line");
    for (size_t i = 0; i <= report->arguments.count; i++) {
        writer_put(out, "  ");
        writer_text(out,
                    i < report->arguments.count ? report->arguments.items[i] : report->command);
        writer_end_line(out);
    }
    writer_tag(out, "</pre>");
    begin_part(out, "System properties");
    print_texts(out, report->properties.items, report->properties.count);
    writer_tag(out, "</pre>");
}

static void print_counters(struct writer *out, const struct info_report *report)
{
    begin_part(out, "Performance counters");
    VEC_EACH (counter, &report->counters) {
        writer_printf(out, "  %s=%" PRId64, counter->name, counter->value);
        writer_end_line(out);
    }
    print_texts(out, report->counter_texts.items, report->counter_texts.count);
    writer_tag(out, "</pre>");
}

void print_info_text(struct writer *out, const struct info_view *view)
{
    const struct info_report *report = view->report;
    writer_tag(out, "<article>\n<pre class=header>");
    print_identity(out, &report->process, &report->jvm);
    print_resident(out, report);
    print_cgroup(out, &report->figures);
    print_warnings(out, &report->diagnostics, SIZE_MAX);
    writer_tag(out, "</pre>");
    print_findings(out, view);
    print_kinds(out, report);
    if (report->jvm.present)
        print_jvm_facts(out, view);
    print_limits(out, report);
    if (report->flags.count)
        print_flags(out, view);
    if (report->has_values && report->jvm.present)
        print_values(out, report);
    if (view->full && report->counters.count)
        print_counters(out, report);
    writer_tag(out, "</article>\n");
}
