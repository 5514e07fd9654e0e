#include "report/groups.h"

#include "base/intern.h"
#include "report/collector.h"
#include "report/idle.h"
#include "report/origin.h"
#include "report/values.h"
#include "report/waits.h"

const char *role_name(enum role role)
{
    static const char *const names[] = {
        [ROLE_CRASHED] = "crashed",
        [ROLE_DEADLOCKED] = "deadlocked",
        [ROLE_HOLDS_UP_SAFEPOINT] = "holding up a safepoint",
        [ROLE_LEFT_ATTACHED] = "ended without detaching",
        [ROLE_RUNNING] = "running",
        [ROLE_BLOCKED] = "blocked",
        [ROLE_IN_SYSTEM_CALL] = "in a system call",
        [ROLE_WAITING] = "waiting",
        [ROLE_IDLE] = "idle",
        [ROLE_IDLE_SERVICE] = "idle in the JVM",
    };
    return names[role];
}

/* In any other system call, such as a write to a full log pipe, it may be the cause of a hang. */
static bool waits_for_work(const struct report_thread *thread)
{
    if (thread->in_futex || !thread->in_system_call)
        return thread->in_futex;
    for (size_t i = 0; i < thread->frame_count && frame_in_libc(&thread->frames[i]); i++) {
        const char *function = thread->frames[i].function;
        /* A timed futex wait that an earlier stop interrupted goes on as restart_syscall. */
        if (function && (strstr(function, "accept") || strstr(function, "nanosleep") ||
                         strstr(function, "pthread_cond_timedwait")))
            return true;
    }
    return false;
}

static bool runs_safepoint(const struct report *report, const struct report_thread *thread)
{
    return report_in_safepoint(&report->jvm) && !thread->is_java && thread->name &&
           strcmp(thread->name, "VM Thread") == 0;
}

enum role thread_activity(const struct report_thread *thread)
{
    if (thread->java.left_attached)
        return ROLE_LEFT_ATTACHED;
    const struct report_thread *platform = thread->java.carrier ? thread->java.carrier : thread;
    if (platform->java.is_virtual || platform->in_futex || !thread->frame_count ||
        thread->java.state > JAVA_BLOCKED)
        return ROLE_WAITING;
    return platform->in_system_call ? ROLE_IN_SYSTEM_CALL : ROLE_RUNNING;
}

static enum role role_of(const struct report *report, const struct wait_graph *graph,
                         const struct report_thread *thread)
{
    const struct waiter *waiter = wait_graph_waiter(graph, thread);
    if (thread == report->crash.thread)
        return ROLE_CRASHED;
    /* A carrier shares its virtual thread's wait, but is no member of the cycle. */
    if (waiter && waiter->deadlocked && waiter->thread == thread)
        return ROLE_DEADLOCKED;
    if (thread_holds_up_safepoint(thread))
        return ROLE_HOLDS_UP_SAFEPOINT;
    if (waiter || thread->java.state == JAVA_BLOCKED)
        return ROLE_BLOCKED;
    if (waits_for_work(thread) && thread->end == END_COMPLETE &&
        !wait_graph_held_by(graph, thread) && !runs_safepoint(report, thread) &&
        thread_is_service(report, thread))
        return ROLE_IDLE_SERVICE;
    const enum role activity = thread_activity(thread);
    const bool asleep = activity == ROLE_WAITING || activity == ROLE_IN_SYSTEM_CALL;
    return asleep && !wait_graph_held_by(graph, thread) && thread_idleness(thread) ? ROLE_IDLE
                                                                                   : activity;
}

/* How the JVM waits for a lock differs among its waiters: one of them polls, and compiled code
 * calls other helpers. Returns the number of frames that say only that. */
static uint32_t count_waiting_frames(const struct view_thread *shown, enum role role)
{
    const enum wait_kind kind = shown->thread->wait.kind;
    if (role != ROLE_BLOCKED || (kind != WAIT_MONITOR && kind != WAIT_SYNCHRONIZER))
        return 0;
    for (uint32_t i = 0; i < shown->frame_count; i++) {
        const struct source_frame *frame = shown->frames[i].frame;
        if (frame->kind == FRAME_JAVA)
            return i;
        if (frame_in_program(frame) || frame->signal_frame || shown->frames[i].after_gap)
            break;
    }
    return 0;
}

struct view_thread group_common_stack(const struct group *group, size_t member)
{
    struct view_thread shown = *group->members.items[member];
    if (group->waits_differ) {
        const uint32_t skipped = count_waiting_frames(&shown, group->role);
        shown.frames += skipped;
        shown.frame_count -= skipped;
        shown.uncut_count -= skipped;
    }
    if (group->waits_differ || group->kernel_stacks_differ)
        shown.kernel_frame_count = 0;
    return shown;
}

static bool have_equal_stacks(const struct view_thread *a, const struct view_thread *b)
{
    bool equal = a->frame_count == b->frame_count;
    for (size_t i = 0; equal && i < a->frame_count; i++)
        equal = a->frames[i].place == b->frames[i].place;
    return equal;
}

static bool have_equal_kernel_stacks(const struct view_thread *a, const struct view_thread *b)
{
    bool equal = a->kernel_frame_count == b->kernel_frame_count;
    for (size_t i = 0; equal && i < a->kernel_frame_count; i++)
        equal = strcmp(a->thread->kernel_frames[i], b->thread->kernel_frames[i]) == 0;
    return equal;
}

/* Everything that a group's heading and stack say of all its members. */
static void make_key(byte_buffer *key, const struct wait_graph *graph,
                     const struct view_thread *shown, enum role role)
{
    const struct report_thread *thread = shown->thread;
    const struct waiter *waiter = wait_graph_waiter(graph, thread);
    const bool stands_alone =
        wait_graph_held_by(graph, thread) || thread->java.carrier || thread->java.mounted;
    const size_t skipped = count_waiting_frames(shown, role);
    const uint64_t numbers[] = {role,
                                thread->java.state,
                                thread->java.is_virtual,
                                shown->end,
                                shown->frame_count < shown->uncut_count,
                                thread->java.left_attached && thread->java.daemon,
                                shown->frame_count - skipped,
                                skipped > 0,
                                stands_alone ? (uintptr_t)thread : 0,
                                waiter ? waiter->wait->lock.address : 0,
                                waiter ? waiter->wait->monitor : 0,
                                waiter ? (uintptr_t)waiter->owner : 0};
    key->count = 0;
    VEC_RESERVE(key, sizeof numbers + shown->frame_count * sizeof(uint32_t));
    byte_buffer_append(key, numbers, sizeof numbers);
    for (size_t i = skipped; i < shown->frame_count; i++) {
        const uint32_t place = shown->frames[i].place;
        memcpy(key->items + key->count, &place, sizeof place);
        key->count += sizeof place;
    }
    view_key_add(key, shown->end_reason);
    for (size_t i = skipped; i < shown->frame_count; i++)
        if (shown->frames[i].frame->values)
            frame_values_add_to_key(key, shown->frames[i].frame->values);
}

/* The owner of a contended lock matters as much as a running thread, whatever it does. */
static enum role rank_of(const struct group *group)
{
    return group->holds_wanted_lock ? MIN(group->role, ROLE_RUNNING) : group->role;
}

static int most_telling_first(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    if (rank_of(a) != rank_of(b))
        return compare_u64(rank_of(a), rank_of(b));
    if (a->members.count != b->members.count)
        return compare_u64(b->members.count, a->members.count);
    return compare_u64(a->number, b->number);
}

void groups_build(struct groups *groups, const struct report *report, const struct view *view,
                  const struct wait_graph *graph, bool merge)
{
    *groups = (struct groups){0};
    struct intern keys = {0};
    byte_buffer key = {0};
    VEC_EACH (shown, &view->threads) {
        const struct report_thread *thread = (*shown)->thread;
        const enum role role = role_of(report, graph, thread);
        uint32_t number = (uint32_t)groups->list.count;
        if (merge) {
            make_key(&key, graph, *shown, role);
            number = intern_add(&keys, key.items, key.count);
        }
        if (number == groups->list.count)
            VEC_PUSH(&groups->list,
                     (struct group){.role = role,
                                    .holds_wanted_lock = wait_graph_held_by(graph, thread),
                                    .number = number});
        struct group *group = &groups->list.items[number];
        VEC_PUSH(&group->members, *shown);
        group->waits_differ |=
            role == ROLE_BLOCKED && !have_equal_stacks(group->members.items[0], *shown);
        group->kernel_stacks_differ |= !have_equal_kernel_stacks(group->members.items[0], *shown);
        groups->role_counts[role]++;
    }
    VEC_SORT(&groups->list, most_telling_first);
    intern_free(&keys);
    VEC_FREE(&key);
}

void groups_free(struct groups *groups)
{
    VEC_EACH (group, &groups->list)
        VEC_FREE(&group->members);
    VEC_FREE(&groups->list);
}
