/* The findings as text. Each kind gets a share of the first screen, so that a long one cannot push
 * the next out of sight; what it leaves out is in the list of threads. */
#include "base/intern.h"
#include "render/phrases.h"
#include "render/stack.h"
#include "report/names.h"
#include "report/origin.h"

enum { MIN_SHARE = 7, HOLDER_LINES = 5, DETAIL_LINES = 6, LOCKS_IN_DETAIL = 8 };
enum { LINES_OF_PLACE = 2 };

static void begin_section(struct writer *out, enum style style, const char *title)
{
    if (out->markup != MARKUP_HTML)
        writer_end_line(out);
    writer_tag(out, style == STYLE_FAULT ? "<pre class='card severe'>" : "<pre class=card>");
    writer_style(out, style);
    writer_put(out, title);
    writer_style(out, STYLE_PLAIN);
    writer_put(out, ": ");
}

static void end_section(struct writer *out)
{
    writer_tag(out, "</pre>");
}

static void print_omission(struct writer *out, size_t count, const char *noun)
{
    if (!count)
        return;
    writer_style(out, STYLE_DIM);
    writer_put(out, "    ... ");
    writer_count(out, count, noun);
    writer_put(out, " in the list of threads");
    writer_end_line(out);
}

/* The innermost frame of the program itself tells more than the runtime's locking code. */
static const struct view_frame *whereabouts(const struct scene *scene,
                                            const struct report_thread *thread)
{
    const struct view_thread *shown = view_find(&scene->view, thread);
    const struct view_frame *best = NULL;
    for (size_t i = 0; i < shown->uncut_count && !(best && frame_in_program(best->frame)); i++) {
        const struct source_frame *frame = shown->frames[i].frame;
        if (!best || frame_in_program(frame) ||
            (frame->kind == FRAME_JAVA && best->frame->kind != FRAME_JAVA) ||
            (frame_in_libc(best->frame) && !frame_in_libc(frame)))
            best = &shown->frames[i];
    }
    return best;
}

static void print_whereabouts(const struct scene *scene, const struct report_thread *thread)
{
    const struct view_frame *place = whereabouts(scene, thread);
    if (!place)
        return;
    writer_put(scene->out, "      at ");
    put_frame(scene, place->frame);
    writer_end_line(scene->out);
}

static void print_excerpt(const struct scene *scene, const struct view_thread *shown, size_t first,
                          size_t lines)
{
    const size_t depth = scene->options->filter.depth;
    const size_t end = depth ? MIN(shown->uncut_count, first + depth) : shown->uncut_count;
    const size_t stop = print_frames(scene, &shown, 1, first, end, lines);
    print_omission(scene->out, end - stop, "more frame");
}

static void print_crash(const struct scene *scene, size_t lines)
{
    struct writer *out = scene->out;
    const struct report_crash *crash = &scene->report->crash;
    const struct view_thread *shown = view_find(&scene->view, crash->thread);
    const char *meaning = signal_code_meaning(crash->signal, crash->code);
    char signal[SIGNAL_NAME_SIZE];
    begin_section(out, STYLE_FAULT, "CRASH");
    writer_put(out, crash->stack_overflow ? "stack overflow, " : "");
    writer_put(out, signal_name(crash->signal, signal));
    if (crash->has_address)
        writer_printf(out, " at address 0x%" PRIx64, crash->address);
    if (meaning && !crash->stack_overflow)
        writer_printf(out, " (%s)", meaning);
    writer_put(out, " in ");
    put_thread(out, crash->thread);
    writer_end_line(out);
    writer_printf(out, "  signature %s", scene->findings.crash_signature);
    writer_end_line(out);
    size_t first = 0;
    while (first < shown->uncut_count &&
           (size_t)(shown->frames[first].frame - crash->thread->frames) < crash->frame)
        first++;
    print_excerpt(scene, shown, first, lines - 5);
    end_section(out);
}

static void print_deadlock(const struct scene *scene, const waiter_list *cycle, size_t lines)
{
    struct writer *out = scene->out;
    const bool with_frames = 2 + 2 * cycle->count <= lines;
    const size_t listed = 2 + cycle->count <= lines ? cycle->count : lines - 3;
    begin_section(out, STYLE_FAULT, "DEADLOCK");
    writer_count(out, cycle->count, "thread");
    writer_put(out, cycle->count == 1 ? " waits for itself" : " wait for each other");
    writer_end_line(out);
    for (size_t i = 0; i < listed; i++) {
        writer_put(out, "  ");
        put_thread(out, cycle->items[i]->thread);
        writer_put(out, " ");
        put_wait(out, cycle->items[i]);
        writer_end_line(out);
        if (with_frames)
            print_whereabouts(scene, cycle->items[i]->thread);
    }
    print_omission(out, cycle->count - listed, "more thread");
    end_section(out);
}

static void print_deadlocks(const struct scene *scene, size_t lines)
{
    const size_t start = scene->out->lines;
    size_t omitted = 0;
    VEC_EACH (cycle, &scene->findings.deadlocks) {
        const size_t used = scene->out->lines - start;
        if (!scene_selects_any(scene, cycle))
            continue;
        if (used && used + 3 + cycle->count > lines)
            omitted++;
        else
            print_deadlock(scene, cycle, lines - used - 1);
    }
    print_omission(scene->out, omitted, "more deadlock");
}

static void print_safepoint(const struct scene *scene, size_t lines)
{
    struct writer *out = scene->out;
    const struct report_jvm *jvm = &scene->report->jvm;
    const size_t holders = scene->findings.safepoint_holders.count, start = out->lines;
    begin_section(out, holders ? STYLE_FAULT : STYLE_NOTICE,
                  report_in_safepoint(jvm) ? "SAFEPOINT" : "COLLECTION");
    if (holders) {
        writer_put(out, "the JVM is stopping all Java threads, and is held up by ");
        writer_count(out, holders, "thread");
    } else if (jvm->collecting) {
        writer_put(out, "a garbage collection is in progress");
    } else {
        writer_put(out, jvm->at_safepoint ? "the JVM has stopped all Java threads for an operation"
                                          : "the JVM is stopping all Java threads");
    }
    writer_end_line(out);
    size_t listed = 0;
    for (; listed < holders && out->lines - start + 4 <= lines; listed++) {
        const struct view_thread *shown = view_find(
            &scene->view, thread_running_on(scene->findings.safepoint_holders.items[listed]));
        const size_t depth = scene->options->filter.depth;
        writer_put(out, "  ");
        put_thread(out, shown->thread);
        writer_put(out, " has not stopped");
        writer_end_line(out);
        print_frames(scene, &shown, 1, 0, depth ? shown->frame_count : shown->uncut_count,
                     MIN(HOLDER_LINES, lines - (out->lines - start) - 2));
    }
    print_omission(out, holders - listed, "more thread");
    end_section(out);
}

static void put_queue(struct writer *out, const waiter_list *queue)
{
    const struct waiter *first = queue->items[0];
    writer_count(out, queue->count, "thread");
    writer_put(out, queue->count == 1 ? " waits for " : " wait for ");
    put_wanted_lock(out, first);
    if (first->owner) {
        writer_put(out, ", held by ");
        put_thread(out, first->owner);
    } else {
        writer_printf(out, ", %s", holder_phrase(first->wait->holder));
    }
}

static void print_owner(const struct scene *scene, const struct report_thread *owner)
{
    struct writer *out = scene->out;
    const struct waiter *waiting = findings_waiter(&scene->findings, owner);
    writer_put(out, "  the owner ");
    if (waiting && waiting->deadlocked) {
        writer_put(out, "is deadlocked");
    } else if (waiting) {
        put_wait(out, waiting);
    } else if (owner->java.state != JAVA_UNKNOWN && !owner->java.left_attached) {
        writer_put(out, "is ");
        put_java_state(out, owner->java.state);
    } else {
        writer_put(out, owner->java.left_attached ? "has " : "is ");
        writer_put(out, role_name(thread_activity(owner)));
    }
    writer_end_line(out);
    print_whereabouts(scene, owner);
}

/* The waiters of one lock that stand at one place. */
struct crowd {
    const struct report_thread *first[NAMES_IN_LIST];
    size_t count, number;
};

typedef VEC(struct crowd) crowd_list;

static int largest_crowd_first(const void *left, const void *right)
{
    const struct crowd *a = left, *b = right;
    return a->count != b->count ? compare_u64(b->count, a->count)
                                : compare_u64(a->number, b->number);
}

static crowd_list split_by_place(const struct scene *scene, const waiter_list *queue)
{
    crowd_list crowds = {0};
    struct intern places = {0};
    VEC_EACH (waiter, queue) {
        const struct view_frame *frame = whereabouts(scene, (*waiter)->thread);
        const uint32_t place = frame ? (uint32_t)frame->place : UINT32_MAX;
        const uint32_t number = intern_add(&places, &place, sizeof place);
        if (number >= crowds.count)
            VEC_PUSH(&crowds, (struct crowd){.number = number});
        struct crowd *crowd = &crowds.items[number];
        if (crowd->count < NAMES_IN_LIST)
            crowd->first[crowd->count] = (*waiter)->thread;
        crowd->count++;
    }
    intern_free(&places);
    VEC_SORT(&crowds, largest_crowd_first);
    return crowds;
}

/* The most crowded place is always told, and others as far as `spare` lines allow. */
static void print_waiters(const struct scene *scene, const waiter_list *queue, size_t spare)
{
    struct writer *out = scene->out;
    crowd_list crowds = split_by_place(scene, queue);
    const size_t others = crowds.count - 1;
    const size_t listed =
        1 + (others <= spare / LINES_OF_PLACE ? others : (MAX(spare, 1) - 1) / LINES_OF_PLACE);
    size_t elsewhere = queue->count;
    for (size_t i = 0; i < listed && i < crowds.count; i++) {
        const struct crowd *crowd = &crowds.items[i];
        if (others)
            writer_printf(out, "  %zu waiting: ", crowd->count);
        else
            writer_put(out, "  waiting: ");
        put_names(out, crowd->first, crowd->count);
        writer_end_line(out);
        print_whereabouts(scene, crowd->first[0]);
        elsewhere -= crowd->count;
    }
    if (elsewhere) {
        writer_printf(out, "  %zu waiting elsewhere", elsewhere);
        writer_end_line(out);
    }
    VEC_FREE(&crowds);
}

static bool is_news(const struct scene *scene, const waiter_list *queue)
{
    return queue_is_contention(queue) && scene_selects_any(scene, queue);
}

static size_t count_queues(const struct scene *scene)
{
    size_t count = 0;
    VEC_EACH (queue, &scene->findings.contention)
        count += is_news(scene, queue);
    return count;
}

/* The longest queues are told in detail, while that leaves a line for each of the others. */
static void print_contention(const struct scene *scene, size_t lines)
{
    struct writer *out = scene->out;
    const size_t start = out->lines, total = count_queues(scene);
    size_t printed = 0;
    bool brief = false;
    VEC_EACH (queue, &scene->findings.contention) {
        if (!is_news(scene, queue))
            continue;
        const size_t left = total - printed++;
        if (!brief) {
            begin_section(out, STYLE_NOTICE, "CONTENTION");
            brief = left > 1 && left < total &&
                    (printed > LOCKS_IN_DETAIL || out->lines - start + DETAIL_LINES + left > lines);
            if (brief) {
                writer_count(out, left, "more lock");
                writer_end_line(out);
            }
        }
        writer_put(out, brief ? "  " : "");
        put_queue(out, queue);
        writer_end_line(out);
        if (!brief) {
            if (queue->items[0]->owner)
                print_owner(scene, queue->items[0]->owner);
            const size_t needed = out->lines - start + LINES_OF_PLACE + (left > 1 ? left + 1 : 0);
            print_waiters(scene, queue, lines - MIN(lines, needed));
        }
        if (!brief || left == 1)
            end_section(out);
    }
}

static void print_more_warnings(const struct scene *scene)
{
    const string_list *warnings = &scene->report->diagnostics.warnings;
    if (warnings->count <= WARNINGS_IN_HEADER)
        return;
    begin_section(scene->out, STYLE_NOTICE, "WARNINGS");
    writer_printf(scene->out, "%zu more", warnings->count - WARNINGS_IN_HEADER);
    writer_end_line(scene->out);
    for (size_t i = WARNINGS_IN_HEADER; i < warnings->count; i++) {
        writer_printf(scene->out, "  %s", warnings->items[i]);
        writer_end_line(scene->out);
    }
    end_section(scene->out);
}

void print_findings(const struct scene *scene, size_t lines)
{
    const struct report *report = scene->report;
    const struct {
        bool present;
        void (*print)(const struct scene *scene, size_t lines);
    } sections[] = {
        {report->crash.thread && view_find(&scene->view, report->crash.thread)->selected,
         print_crash},
        {scene->findings.deadlocks.count > 0, print_deadlocks},
        {report_in_safepoint(&report->jvm) || report->jvm.collecting, print_safepoint},
        {count_queues(scene) > 0, print_contention},
    };
    const size_t start = scene->out->lines;
    size_t left = 0;
    for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
        left += sections[i].present;
    for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
        if (!sections[i].present)
            continue;
        const size_t taken = scene->out->lines - start + --left * MIN_SHARE;
        sections[i].print(scene, lines > taken + MIN_SHARE ? lines - taken : MIN_SHARE);
    }
    print_more_warnings(scene);
}
