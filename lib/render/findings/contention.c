/* A finding for each lock that threads wait for, and for each other thing that many wait for. */
#include "render/findings/contention.h"
#include "base/intern.h"
#include "render/phrases.h"
#include "report/passing.h"

enum { DETAIL_LINES = 6, LOCKS_IN_DETAIL = 8, LINES_OF_PLACE = 2 };

static void put_text(const struct printer *printer, const struct finding *finding)
{
    struct writer *out = printer->out;
    const waiter_list *queue = finding->data;
    const struct waiter *first = queue->items[0];
    writer_count(out, queue->count, "thread");
    writer_put(out, queue->count == 1 ? " waits for " : " wait for ");
    put_wanted_lock(out, first);
    put_lock_holder(out, first, queue_owner(queue), put_thread);
}

/* The rest of a line about a thread, and its place. */
static void finish_doing(const struct printer *printer, const struct report_thread *owner)
{
    struct writer *out = printer->out;
    const struct waiter *waiting = wait_graph_waiter(&printer->waits, owner);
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
    print_whereabouts(printer, owner);
}

void print_doing(const struct printer *printer, const struct report_thread *thread)
{
    writer_put(printer->out, "  ");
    put_thread(printer->out, thread);
    writer_put(printer->out, " ");
    finish_doing(printer, thread);
}

static void print_owner(const struct printer *printer, const waiter_list *queue)
{
    const struct report_wait *wait = queue->items[0]->wait;
    if (!queue_owner(queue))
        return;
    writer_put(printer->out, wait->readers            ? "  that reader "
                             : wait_is_for_lock(wait) ? "  the owner "
                                                      : "  that thread ");
    finish_doing(printer, queue_owner(queue));
}

/* All borrowers wait in the same frame of their pool, so their callers tell more. */
static const struct view_frame *place_of(const struct printer *printer,
                                         const struct report_thread *thread)
{
    const struct waiter *waiter = wait_graph_waiter(&printer->waits, thread);
    return waiter && waiter->exhausted ? view_application_frame(view_find(&printer->view, thread))
                                       : whereabouts(printer, thread);
}

/* The threads that stand at one place. */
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

static crowd_list split_by_place(const struct printer *printer,
                                 const struct report_thread *const *threads, size_t count)
{
    crowd_list crowds = {0};
    struct intern places = {0};
    for (size_t i = 0; i < count; i++) {
        const struct view_frame *frame = place_of(printer, threads[i]);
        const uint32_t place = frame ? (uint32_t)frame->place : UINT32_MAX;
        const uint32_t number = intern_add(&places, &place, sizeof place);
        if (number >= crowds.count)
            VEC_PUSH(&crowds, (struct crowd){.number = number});
        struct crowd *crowd = &crowds.items[number];
        if (crowd->count < NAMES_IN_LIST)
            crowd->first[crowd->count] = threads[i];
        crowd->count++;
    }
    intern_free(&places);
    VEC_SORT(&crowds, largest_crowd_first);
    return crowds;
}

void print_places(const struct printer *printer, const struct report_thread *const *threads,
                  size_t count, const char *verb, size_t spare)
{
    struct writer *out = printer->out;
    crowd_list crowds = split_by_place(printer, threads, count);
    const size_t others = crowds.count - 1;
    const size_t listed =
        1 + (others <= spare / LINES_OF_PLACE ? others : (MAX(spare, 1) - 1) / LINES_OF_PLACE);
    size_t elsewhere = count;
    for (size_t i = 0; i < listed && i < crowds.count; i++) {
        const struct crowd *crowd = &crowds.items[i];
        if (others)
            writer_printf(out, "  %zu %s: ", crowd->count, verb);
        else
            writer_printf(out, "  %s: ", verb);
        put_names(out, crowd->first, crowd->count);
        writer_end_line(out);
        const struct view_frame *place = place_of(printer, crowd->first[0]);
        if (place) {
            writer_put(out, "      at ");
            put_frame(printer, place->frame);
            writer_end_line(out);
        }
        elsewhere -= crowd->count;
    }
    if (elsewhere) {
        writer_printf(out, "  %zu %s elsewhere", elsewhere, verb);
        writer_end_line(out);
    }
    VEC_FREE(&crowds);
}

static void print_waiters(const struct printer *printer, const waiter_list *queue, size_t spare)
{
    AUTO_FREE const struct report_thread **threads =
        xcalloc(queue->count, sizeof(struct report_thread *));
    for (size_t i = 0; i < queue->count; i++)
        threads[i] = queue->items[i]->thread;
    print_places(printer, threads, queue->count, "waiting", spare);
}

/* The longest queues are told in detail, while that leaves a line for each of the others. */
static void print_contention(const struct printer *printer, const struct finding *findings,
                             size_t count, size_t lines)
{
    struct writer *out = printer->out;
    const size_t start = out->lines;
    bool brief = false;
    for (size_t i = 0; i < count; i++) {
        const waiter_list *queue = findings[i].data;
        const size_t left = count - i;
        if (!brief) {
            begin_section(out, STYLE_NOTICE, "CONTENTION");
            brief = left > 1 && i > 0 &&
                    (i >= LOCKS_IN_DETAIL || out->lines - start + DETAIL_LINES + left > lines);
            if (brief) {
                writer_count(out, left, "more lock");
                writer_end_line(out);
            }
        }
        writer_put(out, brief ? "  " : "");
        put_text(printer, &findings[i]);
        writer_end_line(out);
        if (!brief) {
            print_owner(printer, queue);
            const size_t needed = out->lines - start + LINES_OF_PLACE + (left > 1 ? left + 1 : 0);
            print_waiters(printer, queue, lines - MIN(lines, needed));
        }
        if (!brief || left == 1)
            end_section(out);
    }
}

void find_contention(struct printer *printer)
{
    VEC_EACH (queue, &printer->waits.contention) {
        if (!queue_is_contention(queue) || queue_is_passing(queue))
            continue;
        const struct waiter *first = queue->items[0];
        const struct report_thread *owner = queue_owner(queue);
        struct finding finding = {.kind = FINDING_CONTENTION,
                                  .label = first->exhausted                ? "exhausted pool"
                                           : wait_is_for_lock(first->wait) ? "contended lock"
                                                                           : "contended object",
                                  .counted = true,
                                  .data = queue,
                                  .put_text = put_text,
                                  .print = print_contention};
        if (owner)
            VEC_PUSH(&finding.threads, owner);
        VEC_EACH (waiter, queue)
            if ((*waiter)->thread != owner)
                VEC_PUSH(&finding.threads, (*waiter)->thread);
        findings_add(printer, finding);
    }
}
