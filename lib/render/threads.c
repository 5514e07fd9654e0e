/* A group of threads: its heading and its stack. */
#include "render/activity.h"
#include "render/phrases.h"
#include "render/stack.h"

static void put_condition(struct writer *out, const struct group *group)
{
    const enum java_state state = group->members.items[0]->thread->java.state;
    const bool state_says_it = (group->role == ROLE_WAITING && state > JAVA_BLOCKED) ||
                               (group->role == ROLE_BLOCKED && state == JAVA_BLOCKED);
    if (state != JAVA_UNKNOWN && group->role != ROLE_LEFT_ATTACHED) {
        put_java_state(out, state);
        writer_put(out, state_says_it ? "" : ", ");
    }
    writer_style(out, group->role < ROLE_RUNNING ? STYLE_FAULT : STYLE_PLAIN);
    writer_put(out, state_says_it ? "" : role_name(group->role));
    writer_style(out, STYLE_PLAIN);
}

static void print_heading(struct writer *out, const struct group *group)
{
    const enum stack_end end = group->members.items[0]->thread->end;
    writer_tag(out, "<summary><span class=members>");
    put_members(out, &group->members);
    writer_tag(out, "</span><span class=condition>");
    writer_put(out, ": ");
    put_condition(out, group);
    writer_style(out, end == END_COMPLETE ? STYLE_DIM : STYLE_NOTICE);
    writer_put(out, end == END_COMPLETE ? " [whole stack]" : " [stack not whole]");
    writer_end_line(out);
    writer_tag(out, "</span></summary>");
}

static void print_relations(const struct printer *printer, const struct report_thread *thread)
{
    struct writer *out = printer->out;
    if (thread->java.carrier || thread->java.mounted) {
        writer_put(out, thread->java.carrier ? "  mounted on " : "  carries ");
        put_thread(out, thread->java.carrier ? thread->java.carrier : thread->java.mounted);
        writer_end_line(out);
    }
    if (thread->java.left_attached) {
        writer_put(out, "  its native thread ended without calling DetachCurrentThread");
        if (thread->java.described && !thread->java.daemon)
            writer_put(out, "; it is no daemon, so it keeps the JVM alive");
        writer_end_line(out);
    }
    const waiter_list *held = wait_graph_held_by(&printer->waits, thread);
    for (size_t i = 0; held && i < held->count; i++) {
        writer_style(out, STYLE_NOTICE);
        writer_put(out, "  holds contended ");
        put_wanted_lock(out, held->items[i]);
        writer_end_line(out);
    }
    const struct waiter *waiter = wait_graph_waiter(&printer->waits, thread);
    if (waiter) {
        writer_style(out, STYLE_NOTICE);
        writer_put(out, "  ");
        put_wait(out, waiter);
        writer_end_line(out);
    }
}

static void print_kernel_stack(struct writer *out, const struct view_thread *shown)
{
    if (!shown->kernel_frame_count)
        return;
    writer_style(out, STYLE_DIM);
    for (size_t i = 0; i < shown->kernel_frame_count; i++) {
        writer_text(out, i ? " < " : "    [kernel] ");
        writer_text(out, shown->thread->kernel_frames[i]);
    }
    writer_end_line(out);
}

static void print_omitted_frames(struct writer *out, const struct view_thread *stack,
                                 const struct abridged *part)
{
    writer_style(out, STYLE_DIM);
    writer_printf(out, "    ... %zu more frames, ", part->omitted);
    if (part->model) {
        writer_put(out, "as in ");
        put_thread_name(out, part->model);
        writer_put(out, " above");
    } else {
        writer_put(out, "all in libraries, from ");
        put_function(out, stack->frames[part->end].frame, false);
    }
    writer_end_line(out);
}

static void print_common_stack(const struct printer *printer, const struct group *group,
                               struct abridger *abridger)
{
    const size_t count = group->members.count;
    AUTO_FREE struct view_thread *stacks = xcalloc(count, sizeof *stacks);
    view_thread_list members = {0};
    for (size_t i = 0; i < count; i++) {
        stacks[i] = group_common_stack(group, i);
        VEC_PUSH(&members, &stacks[i]);
    }
    if (group->waits_differ) {
        writer_style(printer->out, STYLE_DIM);
        writer_put(printer->out, "    [waiting at different places in the JVM; --full shows them]");
        writer_end_line(printer->out);
    }
    const struct abridged part =
        abridger ? abridge(abridger, group, stacks) : (struct abridged){.end = stacks->frame_count};
    if (!part.first)
        print_kernel_stack(printer->out, stacks);
    print_frames(printer, members.items, count, part.first, part.end, SIZE_MAX);
    if (part.omitted)
        print_omitted_frames(printer->out, stacks, &part);
    VEC_FREE(&members);
}

/* A page's search needs every name. As plain lines, a million of them cost a browser little. */
static void print_roster(struct writer *out, const view_thread_list *members)
{
    struct writer line = {0};
    writer_tag(out, "<p class=roster hidden>");
    VEC_EACH (member, members) {
        put_thread_key(&line, (*member)->thread);
        writer_put(&line, " ");
        put_thread(&line, (*member)->thread);
        writer_text(out, writer_take(&line));
        writer_end_line(out);
    }
    writer_tag(out, "</p>");
    VEC_FREE(&line.bytes);
}

void print_group(const struct printer *printer, const struct group *group,
                 struct abridger *abridger)
{
    struct writer *out = printer->out;
    const struct view_thread *first = group->members.items[0];
    print_heading(out, group);
    if (out->markup == MARKUP_HTML)
        print_roster(out, &group->members);
    writer_tag(out, "<pre>");
    print_relations(printer, first->thread);
    print_activity(printer, group);
    print_common_stack(printer, group, abridger);
    if (first->frame_count < first->uncut_count) {
        writer_style(out, STYLE_DIM);
        writer_put(out, "    ... more frames, past --depth");
        writer_end_line(out);
    }
    if (first->thread->end != END_COMPLETE) {
        writer_style(out, STYLE_NOTICE);
        writer_put(out, "    !! ");
        put_short_end(out, first);
        writer_end_line(out);
    }
    writer_tag(out, "</pre>");
}
