/* A finding for each lock that threads wait for. */
#include "base/intern.h"
#include "render/phrases.h"

enum { DETAIL_LINES = 6, LOCKS_IN_DETAIL = 8, LINES_OF_PLACE = 2 };

static void put_text(const struct printer *printer, const struct finding *finding)
{
    struct writer *out = printer->out;
    const waiter_list *queue = finding->data;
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

static void print_owner(const struct printer *printer, const struct report_thread *owner)
{
    struct writer *out = printer->out;
    const struct waiter *waiting = wait_graph_waiter(&printer->waits, owner);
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
    print_whereabouts(printer, owner);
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

static crowd_list split_by_place(const struct printer *printer, const waiter_list *queue)
{
    crowd_list crowds = {0};
    struct intern places = {0};
    VEC_EACH (waiter, queue) {
        const struct view_frame *frame = whereabouts(printer, (*waiter)->thread);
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
static void print_waiters(const struct printer *printer, const waiter_list *queue, size_t spare)
{
    struct writer *out = printer->out;
    crowd_list crowds = split_by_place(printer, queue);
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
        print_whereabouts(printer, crowd->first[0]);
        elsewhere -= crowd->count;
    }
    if (elsewhere) {
        writer_printf(out, "  %zu waiting elsewhere", elsewhere);
        writer_end_line(out);
    }
    VEC_FREE(&crowds);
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
            if (queue->items[0]->owner)
                print_owner(printer, queue->items[0]->owner);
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
        if (!queue_is_contention(queue))
            continue;
        struct finding finding = {.kind = FINDING_CONTENTION,
                                  .label = "contended lock",
                                  .counted = true,
                                  .data = queue,
                                  .put_text = put_text,
                                  .print = print_contention};
        if (queue->items[0]->owner)
            VEC_PUSH(&finding.threads, queue->items[0]->owner);
        VEC_EACH (waiter, queue)
            if ((*waiter)->thread != queue->items[0]->owner)
                VEC_PUSH(&finding.threads, (*waiter)->thread);
        findings_add(printer, finding);
    }
}
