#include "base/text.h"
#include "render/heap/heap_render.h"
#include "render/phrases.h"

enum { CLASSES_SHOWN = 20, HOLDERS_SHOWN = 3, GROWTHS_SHOWN = 10 };

char *source_class_name(const char *name)
{
    static const char CODES[] = "ZBCSIJFD";
    static const char *const PRIMITIVES[] = {"boolean", "byte", "char",  "short",
                                             "int",     "long", "float", "double"};
    const size_t dimensions = strspn(name, "[");
    const char *element = name + dimensions, *code = *element ? strchr(CODES, *element) : NULL;
    if (!dimensions || (!code && *element != 'L'))
        return xstrdup(name);
    element = code ? PRIMITIVES[code - CODES] : element + 1;
    const size_t length = strcspn(element, ";");
    char *text = xmemdup(element, length, length + 2 * dimensions + 1);
    for (size_t i = 0; i < 2 * dimensions; i++)
        text[length + i] = "[]"[i % 2];
    return text;
}

static void put_class(struct writer *out, const char *name)
{
    AUTO_FREE char *text = source_class_name(name);
    writer_text(out, text);
}

struct number_text {
    char text[32];
};

/* "400,000", whatever the locale. */
static struct number_text grouped(const char *sign, uint64_t value)
{
    struct number_text out;
    char digits[24];
    const int count = snprintf(digits, sizeof digits, "%" PRIu64, value);
    char *end = stpcpy(out.text, sign);
    for (int i = 0; i <= count; i++) {
        if (i && i < count && (count - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    return out;
}

static struct number_text count_text(uint64_t count)
{
    return grouped("", count);
}

static struct number_text change_text(int64_t change)
{
    return grouped(change < 0 ? "-" : "+", (uint64_t)imaxabs(change));
}

static struct number_text size_change_text(int64_t change)
{
    struct number_text out;
    snprintf(out.text, sizeof out.text, "%c%s", change < 0 ? '-' : '+',
             size_text((uint64_t)imaxabs(change)).text);
    return out;
}

static double percent(uint64_t part, uint64_t whole)
{
    return 100.0 * (double)part / (double)MAX(whole, 1);
}

static void put_pile(struct writer *out, const struct heap_class *pile, enum style style)
{
    writer_style(out, style);
    writer_printf(out, "%s ", count_text(pile->count).text);
    put_class(out, pile->name);
    writer_style(out, STYLE_PLAIN);
    writer_printf(out, ", retaining %s", size_text(pile->retained).text);
}

static void put_value(struct writer *out, struct heap_value value)
{
    const char *quote = value.is_string ? "\"" : "";
    writer_printf(out, "%s%s%s", quote, value.text, quote);
}

static void print_totals(struct writer *out, const struct heap_report *report)
{
    const struct heap_use *use = &report->jvm.vitals.heap;
    const struct tally sure = tally_without(report->live, report->unsure);
    const uint64_t live = sure.bytes;
    put_label(out, "Live");
    if (report->in_full_collection) {
        writer_put(out, "unknown");
        writer_end_line(out);
        return;
    }
    writer_style(out, STYLE_NAME);
    writer_printf(out, "%s%s", report->is_damaged ? "at least " : "", size_text(live).text);
    writer_style(out, STYLE_PLAIN);
    writer_printf(out, " in %s objects", count_text(sure.count).text);
    /* The JVM's own figure may date from its last collection. */
    if (use->known && use->used >= live)
        writer_printf(out, ", %.0f%% of what is used", percent(live, use->used));
    if (use->max)
        writer_printf(out, ", %.0f%% of the maximum", percent(live, use->max));
    writer_end_line(out);
}

static void print_unsure(struct writer *out, const struct heap_report *report)
{
    if (!report->unsure.count)
        return;
    put_label(out, "Unsure");
    writer_printf(out, "%s more %s", count_text(report->unsure.count).text,
                  report->unsure.count > 1 ? "objects" : "object");
    if (report->unsure.bytes >= KIB)
        writer_printf(out, " (%s)", size_text(report->unsure.bytes).text);
    writer_put(out, " that only a stack leads to, by words that may be stale");
    writer_end_line(out);
}

static void print_weak_tiers(struct writer *out, const struct heap_report *report)
{
    static const char *const LINES[TIER_COUNT][2] = {
        [TIER_SOFT] = {"Soft", "only soft references hold, and the JVM frees when it needs room"},
        [TIER_FINAL] = {"Final", "awaits finalization"},
        [TIER_WEAK] = {"Weak", "only weak references hold, and a collection frees"},
        [TIER_PHANTOM] = {"Phantom", "only phantom references hold"}};
    for (enum tier tier = TIER_SOFT; tier <= TIER_PHANTOM; tier++) {
        const uint64_t bytes = report->tiers[tier].bytes;
        const bool matters = bytes > report->live.bytes / 100;
        if (!matters && (!bytes || tier == TIER_FINAL || tier == TIER_PHANTOM))
            continue;
        put_label(out, LINES[tier][0]);
        writer_printf(out, "%s of it that %s", size_text(bytes).text, LINES[tier][1]);
        writer_end_line(out);
        if (matters && report->most_of_tier[tier].name) {
            put_label(out, "");
            writer_put(out, "above all ");
            put_pile(out, &report->most_of_tier[tier], STYLE_PLAIN);
            writer_end_line(out);
        }
    }
}

static void print_suspect_count(struct writer *out, const struct heap_view *view)
{
    const struct heap_report *report = view->report;
    if (!report->has_retained || report->is_damaged)
        return;
    uint64_t together = 0;
    VEC_EACH (suspect, &report->suspects)
        together += suspect->retained;
    put_label(out, "Found");
    if (report->suspects.count) {
        writer_style(out, STYLE_FAULT);
        writer_count(out, report->suspects.count, "suspect");
        writer_style(out, STYLE_PLAIN);
        writer_printf(out, ", with %.0f%% of what is live%s", percent(together, report->live.bytes),
                      report->unsure.bytes > report->live.bytes / 100 ? " or unsure" : "");
    } else {
        writer_put(out, "no suspect: nothing holds enough of the heap to look like a leak");
    }
    writer_end_line(out);
    /* One core cannot tell a leak that has just begun from a cache that is full. */
    if (report->suspects.count && !view->growth &&
        report->live.bytes < report->jvm.vitals.heap.max / 20) {
        put_label(out, "");
        writer_put(out, "but the heap is far from full: a later core shows whether it grows");
        writer_end_line(out);
    }
}

static void put_root(struct writer *out, const struct heap_path *path)
{
    static const char *const ROOTS[] = {[PATH_UNKNOWN] = "a root that was not found",
                                        [PATH_STATIC] = "a static field",
                                        [PATH_FRAME] = "a frame of thread",
                                        [PATH_THREAD] = "thread",
                                        [PATH_JNI_GLOBAL] = "a JNI global reference",
                                        [PATH_JNI_LOCAL] = "a JNI local reference of thread",
                                        [PATH_CLASS_LOADER] = "one of the JDK's class loaders",
                                        [PATH_VM] = "the JVM itself"};
    writer_put(out, path->is_virtual ? "a frame of virtual thread" : ROOTS[path->root]);
    if (path->root == PATH_FRAME || path->root == PATH_THREAD || path->root == PATH_JNI_LOCAL)
        writer_printf(out, " \"%s\"", path->thread ? path->thread : "?");
    if (path->frame.function) {
        writer_put(out, ", in ");
        writer_style(out, STYLE_PROGRAM);
        writer_printf(out, "%s(", path->frame.function);
        put_source(out, &path->frame);
        writer_put(out, ")");
    }
}

static void print_step(struct writer *out, const struct path_step *step)
{
    AUTO_FREE char *name = source_class_name(step->class_name);
    const bool is_element = step->field && step->field[0] == '[' && strlen(name) > 2;
    writer_put(out, step->is_static ? "    static " : step->is_class ? "    class " : "    ");
    if (is_element)
        name[strlen(name) - 2] = '\0';
    writer_text(out, name);
    if (step->field) {
        writer_put(out, is_element ? "" : step->field[0] == '<' ? " " : ".");
        writer_style(out, STYLE_NAME);
        writer_text(out, step->field);
        writer_style(out, STYLE_PLAIN);
    }
    if (step->count > 1)
        writer_printf(out, " (%s times)", count_text(step->count).text);
    if (step->key.text) {
        writer_put(out, " (key ");
        put_value(out, step->key);
        writer_put(out, ")");
    }
    writer_end_line(out);
}

/* The rest of a section whose headline has been printed. */
static void print_holder_details(struct writer *out, const struct heap_holder *holder)
{
    for (size_t i = 0, shown = 0; i < holder->pile_count; i++) {
        if (holder->kind == HELD_BY_GROUP && !strcmp(holder->piles[i].name, holder->class_name))
            continue;
        writer_put(out, shown++ ? "            " : "  piled up: ");
        put_pile(out, &holder->piles[i], shown > 1 ? STYLE_PLAIN : STYLE_NAME);
        writer_end_line(out);
    }
    for (size_t i = 0; i < holder->sample_count; i++) {
        writer_put(out, i                          ? "            "
                        : holder->samples_are_keys ? "  its keys: "
                                                   : "  contents: ");
        put_value(out, holder->samples[i]);
        writer_end_line(out);
    }
    writer_put(out, holder->kind == HELD_BY_OBJECT ? "  held by " : "  one of them is held by ");
    put_root(out, &holder->path);
    writer_end_line(out);
    for (size_t i = 0; i < holder->path.step_count; i++)
        print_step(out, &holder->path.steps[i]);
    if (holder->is_unsure) {
        writer_put(
            out,
            "  unsure: the frame may have dropped it; if another core shows it too, it has not");
        writer_end_line(out);
    }
    end_section(out);
}

static void put_holder(struct writer *out, const struct heap_holder *holder, uint64_t live)
{
    if (holder->kind == HELD_BY_LOADERS)
        writer_put(out, "a class loader leak: ");
    writer_printf(out, "%s ", holder->count > 1 ? count_text(holder->count).text : "one");
    put_class(out, holder->class_name);
    if (holder->kind == HELD_BY_LOADERS)
        writer_printf(out, " have each defined %s, and", holder->repeated_class);
    writer_printf(out, " %s %s (%.0f%%)", holder->count > 1 ? "retain" : "retains",
                  size_text(holder->retained).text, percent(holder->retained, live));
}

static void print_holders(struct writer *out, const struct heap_report *report, bool suspects)
{
    const heap_holder_list *list = suspects ? &report->suspects : &report->holders;
    for (size_t i = 0; i < list->count && (suspects || i < HOLDERS_SHOWN); i++) {
        AUTO_FREE char *title = xasprintf("%s %zu", suspects ? "SUSPECT" : "Holder", i + 1);
        begin_section(out, suspects ? STYLE_FAULT : STYLE_NAME, title);
        put_holder(out, &list->items[i], report->live.bytes);
        writer_end_line(out);
        print_holder_details(out, &list->items[i]);
    }
}

static void print_change(struct writer *out, const struct heap_view *view)
{
    const struct heap_growth *growth = view->growth;
    const int64_t before = growth->earlier->process.captured_at;
    put_label(out, "Change");
    writer_style(out, STYLE_NAME);
    writer_put(out, size_change_text(growth->bytes).text);
    writer_style(out, STYLE_PLAIN);
    writer_printf(out, " and %s objects since the earlier core", change_text(growth->objects).text);
    if (before && view->report->process.captured_at)
        writer_printf(out, ", %" PRId64 " s before", view->report->process.captured_at - before);
    if (view->report->unsure.count || growth->earlier->unsure.count)
        writer_put(out, ", counting what is unsure");
    writer_end_line(out);
}

static void print_growth(struct writer *out, const struct heap_view *view)
{
    const struct heap_growth *growth = view->growth;
    VEC_EACH (grown, &growth->holders) {
        begin_section(out, STYLE_FAULT, "GREW");
        put_holder(out, grown->holder, view->report->live.bytes);
        if (grown->earlier)
            writer_printf(out, ", %s", size_change_text(grown->retained).text);
        else
            writer_put(out, "; it was not among the largest before");
        writer_end_line(out);
        print_holder_details(out, grown->holder);
    }
    if (!growth->classes.count || growth->classes.items->bytes <= 0)
        return;
    begin_section(out, STYLE_NAME, "Growth by class");
    writer_put(out, "objects and their own bytes");
    writer_end_line(out);
    for (size_t i = 0;
         i < MIN(growth->classes.count, GROWTHS_SHOWN) && growth->classes.items[i].bytes > 0; i++) {
        const struct class_growth *class = &growth->classes.items[i];
        writer_printf(out, "%13s %12s  ", change_text(class->count).text,
                      size_change_text(class->bytes).text);
        put_class(out, class->name);
        writer_end_line(out);
    }
    end_section(out);
}

void print_heap_answer(struct writer *out, const struct heap_view *view)
{
    const struct heap_report *report = view->report;
    writer_tag(out, "<pre class=header>");
    print_identity(out, &report->process, &report->jvm);
    print_totals(out, report);
    print_weak_tiers(out, report);
    print_unsure(out, report);
    if (view->growth)
        print_change(out, view);
    print_suspect_count(out, view);
    print_warnings(out, &report->diagnostics, SIZE_MAX);
    writer_tag(out, "</pre>\n");
    if (view->growth)
        print_growth(out, view);
    if (report->suspects.count || !view->growth)
        print_holders(out, report, report->suspects.count > 0);
}

void print_heap_classes(struct writer *out, const struct heap_view *view)
{
    const struct heap_report *report = view->report;
    const size_t count = report->classes.count;
    const size_t shown = view->all_classes ? count : MIN(count, CLASSES_SHOWN);
    if (!count)
        return;
    begin_section(out, STYLE_NAME, "Classes");
    if (shown < count)
        writer_printf(out, "the largest %zu of %s (--full lists all)", shown,
                      count_text(count).text);
    else
        writer_printf(out, "all %s", count_text(count).text);
    writer_end_line(out);
    writer_style(out, STYLE_DIM);
    writer_printf(out, "%13s %15s%s  Class", "Objects", "Bytes",
                  report->has_retained ? "        Retained" : "");
    writer_end_line(out);
    for (const struct heap_class *class = report->classes.items;
         class < report->classes.items + shown; class ++) {
        writer_printf(out, "%13s %15s", count_text(class->count - class->unsure.count).text,
                      count_text(class->bytes - class->unsure.bytes).text);
        if (report->has_retained)
            writer_printf(out, " %15s", count_text(class->retained).text);
        writer_put(out, "  ");
        put_class(out, class->name);
        if (class->unsure.count)
            writer_printf(out, " (and %s unsure, of %s bytes)",
                          count_text(class->unsure.count).text,
                          count_text(class->unsure.bytes).text);
        writer_end_line(out);
    }
    end_section(out);
}
