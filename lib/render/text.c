/* The default report: the answer on the first screen, then the threads. */
#include "render/phrases.h"

enum { FIRST_SCREEN = 40, IDLE_NAMES = 24, COLUMNS = 100 };

/* How much of a name is left without its serial number: "GC Thread" of "GC Thread#3". */
static size_t stem_length(const char *name)
{
    size_t length = strlen(name);
    while (length > 1 && strchr("0123456789#-_ ", name[length - 1]))
        length--;
    return length;
}

struct stems {
    struct stem {
        const char *name;
        size_t length, count;
    } items[IDLE_NAMES];
    size_t count;
    size_t others; /* Threads with no name, or no room for it. */
};

static void count_name(struct stems *stems, const char *name)
{
    const size_t length = name ? stem_length(name) : 0;
    for (size_t i = 0; length && i < stems->count; i++)
        if (stems->items[i].length == length && memcmp(stems->items[i].name, name, length) == 0) {
            stems->items[i].count++;
            return;
        }
    if (length && stems->count < IDLE_NAMES)
        stems->items[stems->count++] = (struct stem){name, length, 1};
    else
        stems->others++;
}

/* Moves what has gathered in `item` onto the line that has `*column` characters, or a new one. */
static void put_wrapping(struct writer *out, struct writer *item, size_t *column)
{
    const char *text = writer_take(item);
    if (*column && *column + 1 + strlen(text) > COLUMNS) {
        writer_end_line(out);
        writer_style(out, STYLE_DIM);
        writer_put(out, " ");
        *column = 1;
    }
    writer_put(out, *column ? " " : "");
    writer_put(out, text);
    *column += (*column > 0) + strlen(text);
}

static void print_idle_services(struct writer *out, const struct groups *groups)
{
    struct stems stems = {0};
    VEC_EACH (group, &groups->list)
        for (size_t i = 0; group->role == ROLE_IDLE_SERVICE && i < group->members.count; i++)
            count_name(&stems, group->members.items[i]->thread->name);
    writer_end_line(out);
    writer_style(out, STYLE_DIM);
    struct writer item = {0};
    size_t column = 0;
    writer_count(&item, groups->role_counts[ROLE_IDLE_SERVICE], "idle JVM thread");
    writer_put(&item, " (--full shows them)");
    for (size_t i = 0; i < stems.count; i++) {
        const struct stem *stem = &stems.items[i];
        writer_put(&item, i ? "," : ":");
        put_wrapping(out, &item, &column);
        if (stem->count == 1)
            writer_text(&item, stem->name);
        else
            writer_printf(&item, "%.*s (%zu)", (int)stem->length, stem->name, stem->count);
    }
    if (stems.count && stems.others)
        writer_printf(&item, " and %zu more", stems.others);
    put_wrapping(out, &item, &column);
    writer_end_line(out);
    VEC_FREE(&item.bytes);
}

/* With --frames java the JVM's own threads have nothing to show. */
static bool is_blank(const struct printer *printer, const struct group *group)
{
    const struct view_thread *first = group->members.items[0];
    return printer->options->filter.frames == FRAMES_JAVA && !first->thread->is_java &&
           first->thread->end == END_COMPLETE && group->role >= ROLE_RUNNING;
}

static void print_threads(const struct printer *printer, const struct groups *groups)
{
    const bool every_one = printer->options->full || printer->options->filter.threads.count;
    struct abridger abridger = {0};
    VEC_EACH (group, &groups->list)
        if (every_one || (group->role != ROLE_IDLE_SERVICE && !is_blank(printer, group))) {
            writer_end_line(printer->out);
            print_group(printer, group, every_one ? NULL : &abridger);
        }
    abridger_free(&abridger);
    if (!every_one && groups->role_counts[ROLE_IDLE_SERVICE])
        print_idle_services(printer->out, groups);
}

void print_text(const struct printer *printer)
{
    const struct render_options *options = printer->options;
    const size_t start = printer->out->lines;
    struct groups groups;
    groups_build(&groups, printer->report, &printer->view, &printer->waits, !options->full);
    print_header(printer, &groups);
    if (options->explain) {
        print_explanation(printer, &groups);
    } else {
        print_findings(printer,
                       options->full ? SIZE_MAX : FIRST_SCREEN - (printer->out->lines - start));
        if (printer->view.threads.count > 1) {
            writer_end_line(printer->out);
            print_summary(printer, &groups);
        }
        print_threads(printer, &groups);
    }
    groups_free(&groups);
}
