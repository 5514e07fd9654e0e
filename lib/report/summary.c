#include "report/summary.h"

#include <ctype.h>

#include "base/intern.h"
#include "report/application.h"
#include "report/collector.h"
#include "report/origin.h"

/* So many threads that wait at one place are worth a look, whatever they wait for. */
enum { CROWD = 4 };

static const char *doing_of(const struct report *report, const struct report_thread *thread,
                            enum role role)
{
    const enum java_state state = thread->java.state;
    if (role == ROLE_BLOCKED && state != JAVA_BLOCKED && !wait_is_for_lock(&thread->wait))
        return role_name(ROLE_WAITING);
    if (thread->io && (role == ROLE_WAITING || role == ROLE_IN_SYSTEM_CALL))
        return "on a socket";
    if (role != ROLE_WAITING)
        return role_name(role);
    if (thread_waits_for_memory(thread->java.carrier ?: thread))
        return "waiting for memory";
    if (thread->java.mounted)
        return "carrying";
    if (state == JAVA_RUNNABLE && thread->java.activity != ACTIVITY_NATIVE &&
        report_in_safepoint(&report->jvm))
        return "at the safepoint";
    return state == JAVA_SLEEPING ? "sleeping" : role_name(role);
}

static const struct source_frame *callee_of(const struct view_thread *shown,
                                            const struct view_frame *frame)
{
    while (frame != shown->frames && !frame->after_gap) {
        frame--;
        if (frame->frame->kind != FRAME_JAVA)
            break;
        if (!frame_is_glue(frame->frame))
            return frame->frame->function ? frame->frame : NULL;
    }
    return NULL;
}

static enum summary_rank rank_of(const struct group *group, const struct report_thread *thread)
{
    if (group->role < ROLE_RUNNING || group->holds_wanted_lock)
        return RANK_FAULT;
    if (group->role >= ROLE_IDLE)
        return group->role == ROLE_IDLE ? RANK_IDLE : RANK_IDLE_SERVICE;
    return group->role == ROLE_WAITING && !thread->pool && thread->java.state != JAVA_RUNNABLE
               ? RANK_RESTING
               : RANK_AT_WORK;
}

/* What the members of a group have in common. `*place` gets the number of its frame's place. */
static struct summary_line describe(const struct report *report, const struct group *group,
                                    const struct view_thread *shown, uint64_t *place)
{
    struct summary_line line = {.role = group->role,
                                .doing = doing_of(report, shown->thread, group->role)};
    if (group->role == ROLE_IDLE)
        line.idleness = thread_idleness(shown->thread);
    *place = UINT64_MAX;
    if (line.idleness == IDLE_WORKER || group->role == ROLE_IDLE_SERVICE)
        return line;
    const struct view_frame *frame = view_application_frame(shown);
    if (frame && (!line.idleness || frame_in_application(frame->frame))) {
        *place = frame->place;
        line.frame = frame->frame;
        line.callee = line.idleness ? NULL : callee_of(shown, frame);
    }
    return line;
}

static void add_without_digits(byte_buffer *key, const char *name)
{
    for (; name && *name; name++)
        if (!isdigit((unsigned char)*name))
            VEC_PUSH(key, (uint8_t)*name);
    VEC_PUSH(key, 0);
}

/* Each pool at work has lines of its own, but idle ones whose names differ only in their numbers
 * share one. */
static void make_key(byte_buffer *key, const struct summary_line *line, uint64_t place)
{
    const bool at_work = line->rank < RANK_IDLE;
    const uint64_t numbers[] = {line->rank, line->idleness, place, line->first->java.is_virtual,
                                at_work ? (uintptr_t)line->pool : 0};
    key->count = 0;
    byte_buffer_append(key, numbers, sizeof numbers);
    view_key_add(key, line->doing);
    view_key_add(key, line->callee ? line->callee->function : NULL);
    if (line->idleness)
        add_without_digits(key, line->first->name);
}

static void add_member(struct summary_line *line, const struct report_thread *thread)
{
    const char *first = line->first->name ?: "", *name = thread->name ?: "";
    size_t length = 0;
    while (length < line->name_length && first[length] == name[length])
        length++;
    line->names_differ |= first[length] || name[length];
    line->name_length = length;
    if (line->pool != thread->pool)
        line->pool = NULL;
    line->count++;
}

/* The common start of the names must not end inside a number or a character. */
static void finish(struct summary_line *line)
{
    const unsigned char *name = (const unsigned char *)line->first->name;
    while (line->names_differ && line->name_length &&
           (isdigit(name[line->name_length - 1]) || (name[line->name_length] & 0xc0) == 0x80))
        line->name_length--;
    if (line->rank == RANK_RESTING && line->count >= CROWD)
        line->rank = RANK_AT_WORK;
}

static int most_unusual_first(const void *left, const void *right)
{
    const struct summary_line *a = left, *b = right;
    if (a->rank != b->rank)
        return compare_u64(a->rank, b->rank);
    if (a->rank != RANK_FAULT && a->count != b->count)
        return compare_u64(b->count, a->count);
    return compare_u64(a->number, b->number);
}

summary_lines summary_build(const struct report *report, const struct groups *groups)
{
    summary_lines lines = {0};
    struct intern keys = {0};
    byte_buffer key = {0};
    VEC_EACH (group, &groups->list) {
        uint64_t place;
        struct summary_line line = describe(report, group, group->members.items[0], &place);
        VEC_EACH (member, &group->members) {
            line.first = (*member)->thread;
            line.pool = line.first->pool;
            line.rank = rank_of(group, line.first);
            make_key(&key, &line, place);
            line.number = intern_add(&keys, key.items, key.count);
            if (line.number >= lines.count) {
                line.name_length = line.first->name ? strlen(line.first->name) : 0;
                VEC_PUSH(&lines, line);
            }
            add_member(&lines.items[line.number], line.first);
        }
    }
    VEC_EACH (line, &lines)
        finish(line);
    VEC_SORT(&lines, most_unusual_first);
    intern_free(&keys);
    VEC_FREE(&key);
    return lines;
}
