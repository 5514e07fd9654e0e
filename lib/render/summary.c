/* The summary of the threads, as a table and in JSON. */
#include "report/summary.h"
#include "io/json_value.h"
#include "render/phrases.h"

enum { LINES_AT_WORK = 16, IDLE_LINES = 6, MIN_COMMON_NAME = 4, NAME_COLUMNS = 40, COLUMNS = 120 };

static bool has_pattern(const struct summary_line *line)
{
    return line->names_differ && line->name_length >= MIN_COMMON_NAME;
}

/* The one name, a pattern that --thread takes, or an example. */
static void put_who(struct writer *out, const struct summary_line *line)
{
    const struct report_thread *first = line->first;
    if (line->role == ROLE_IDLE_SERVICE) {
        writer_put(out, "of the JVM");
    } else if (has_pattern(line)) {
        AUTO_FREE char *start = xstrndup(first->name, line->name_length);
        begin_thread_link(out, first);
        writer_put(out, "\"");
        writer_text_replacing(out, start, '"', "\\\"");
        writer_put(out, "*\"");
        end_thread_link(out);
    } else if (line->count > 1 && !(first->name && *first->name)) {
        begin_thread_link(out, first);
        writer_put(out, first->java.is_virtual ? "virtual threads" : "threads");
        end_thread_link(out);
    } else {
        put_thread_name(out, first);
        writer_put(out, line->names_differ ? " and others" : "");
    }
}

static const char *without_package(const char *function)
{
    const char *method = strrchr(function, '.');
    const char *dot = method ? memrchr(function, '.', (size_t)(method - function)) : NULL;
    return dot ? dot + 1 : function;
}

static void put_where(const struct printer *printer, const struct summary_line *line, bool brief)
{
    struct writer *out = printer->out;
    if (line->idleness)
        writer_printf(out, "waiting for %s%s", idleness_awaited(line->idleness),
                      line->frame ? " " : "");
    if (!line->frame)
        return;
    struct source_frame frame = *line->frame;
    if (brief && frame.kind == FRAME_JAVA && frame.function)
        frame.function = without_package(frame.function);
    if (line->callee)
        writer_printf(out, "in %s, ", without_package(line->callee->function));
    writer_put(out, "at ");
    put_frame(printer, &frame);
}

/* The table, and a printer that only measures. */
struct table {
    const struct printer *printer;
    struct printer ruler;
    size_t count_width, who_width, doing_width;
};

static size_t width_of_who(const struct table *table, const struct summary_line *line)
{
    put_who(table->ruler.out, line);
    return strlen(writer_take(table->ruler.out));
}

static const char *doing_word(const struct summary_line *line)
{
    return line->role == ROLE_IDLE_SERVICE ? role_name(ROLE_IDLE) : line->doing;
}

static void pad(struct writer *out, size_t used, size_t width)
{
    writer_style(out, STYLE_PLAIN);
    writer_printf(out, "%*s", (int)(width - MIN(used, width) + 2), "");
}

static void print_line(const struct table *table, const struct summary_line *line)
{
    struct writer *out = table->printer->out;
    const size_t who_width = width_of_who(table, line);
    writer_printf(out, "  %*zu ", (int)table->count_width, line->count);
    writer_style(out, line->rank < RANK_IDLE ? STYLE_NAME : STYLE_DIM);
    put_who(out, line);
    pad(out, who_width, table->who_width);
    writer_style(out, line->role < ROLE_RUNNING ? STYLE_FAULT
                      : line->rank < RANK_IDLE  ? STYLE_PLAIN
                                                : STYLE_DIM);
    writer_put(out, doing_word(line));
    put_where(&table->ruler, line, false);
    const size_t width = strlen(writer_take(table->ruler.out));
    const size_t column =
        table->count_width + MAX(who_width, table->who_width) + table->doing_width + 7;
    if (width) {
        pad(out, strlen(doing_word(line)), table->doing_width);
        put_where(table->printer, line, column + width > COLUMNS);
    }
    writer_end_line(out);
}

/* Those from `first` on that are idle as that one is, or are not. */
struct part {
    const struct summary_line *first;
    size_t count, shown;
};

static struct part take_part(const summary_lines *lines, size_t *next, enum summary_rank last,
                             size_t limit)
{
    const size_t start = *next;
    while (*next < lines->count && lines->items[*next].rank <= last)
        ++*next;
    const size_t count = *next - start;
    return (struct part){lines->items + start, count, count > limit ? limit - 1 : count};
}

static void print_part(const struct table *table, const struct part *part)
{
    struct writer *out = table->printer->out;
    size_t others = 0;
    for (size_t i = 0; i < part->count; i++)
        if (i < part->shown)
            print_line(table, &part->first[i]);
        else
            others += part->first[i].count;
    if (!others)
        return;
    writer_style(out, STYLE_DIM);
    writer_printf(out, "  %*zu more %sin %zu groups", (int)table->count_width, others,
                  part->first->rank == RANK_IDLE ? "idle threads " : "threads ",
                  part->count - part->shown);
    writer_end_line(out);
}

void print_summary(const struct printer *printer, const struct groups *groups)
{
    summary_lines lines = summary_build(printer->report, groups);
    const bool full = printer->options->full;
    size_t next = 0;
    struct part parts[3];
    parts[0] = take_part(&lines, &next, RANK_RESTING, full ? SIZE_MAX : LINES_AT_WORK);
    parts[1] = take_part(&lines, &next, RANK_IDLE, full ? SIZE_MAX : IDLE_LINES);
    parts[2] = take_part(&lines, &next, RANK_IDLE_SERVICE, SIZE_MAX);
    struct writer scratch = {0};
    struct table table = {.printer = printer, .ruler = *printer};
    table.ruler.out = &scratch;
    writer_decimal(&scratch, printer->view.threads.count);
    table.count_width = strlen(writer_take(&scratch));
    for (const struct part *part = parts; part < parts + ARRAY_SIZE(parts); part++)
        for (const struct summary_line *line = part->first; line < part->first + part->shown;
             line++) {
            table.who_width = MAX(table.who_width, MIN(width_of_who(&table, line), NAME_COLUMNS));
            table.doing_width = MAX(table.doing_width, strlen(doing_word(line)));
        }
    writer_style(printer->out, STYLE_NAME);
    writer_put(printer->out, "SUMMARY:");
    writer_style(printer->out, STYLE_PLAIN);
    writer_put(printer->out, " what the threads are doing, the unusual first");
    writer_end_line(printer->out);
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        print_part(&table, &parts[i]);
    VEC_FREE(&scratch.bytes);
    VEC_FREE(&lines);
}

static json_object *line_json(const struct summary_line *line)
{
    json_object *object = json_object_new_object();
    AUTO_FREE char *pattern =
        has_pattern(line) ? xasprintf("%.*s*", (int)line->name_length, line->first->name) : NULL;
    value_set(object, "count", json_object_new_uint64(line->count));
    value_set(object, "names", value_text(line->names_differ ? pattern : line->first->name));
    value_set(object, "example", value_text(line->first->name));
    value_set(object, "pool", value_text(line->pool ? line->pool->name : NULL));
    value_set(object, "doing", value_text(line->doing));
    value_set(object, "idle", json_object_new_boolean(line->rank >= RANK_IDLE));
    value_set(object, "frame", place_json(line->frame));
    value_set(object, "callee", value_text(line->callee ? line->callee->function : NULL));
    return object;
}

void set_summary(json_object *root, const struct printer *printer)
{
    struct groups groups;
    groups_build(&groups, printer->report, &printer->view, &printer->waits, true);
    summary_lines lines = summary_build(printer->report, &groups);
    json_object *list = value_set_array(root, "summary");
    VEC_EACH (line, &lines)
        json_object_array_add(list, value_freeze(line_json(line)));
    VEC_FREE(&lines);
    groups_free(&groups);
}
