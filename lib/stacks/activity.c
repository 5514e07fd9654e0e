#include "stacks/activity.h"

void activity_set_socket(const struct target *target, struct report *report,
                         struct report_thread *thread, enum socket_action action, int32_t fd)
{
    const struct socket_facts *socket = activity_find_socket(&target->activity, fd);
    /* A listening socket has no peer, and a thread in poll on it only waits for work. */
    if (!socket || (!socket->port && socket->kind != SOCKET_UNIX))
        return;
    struct report_io *io = arena_alloc(&report->arena, sizeof *io);
    *io = (struct report_io){socket->connecting ? SOCKET_CONNECT : action, *socket};
    thread->io = io;
}

void activity_describe(const struct target *target, struct report *report)
{
    for (size_t i = 0; i < target->threads.count; i++) {
        const struct thread_activity *activity =
            activity_find_thread(&target->activity, target->threads.items[i].tid);
        struct report_thread *thread = report->threads.items[i];
        if (!activity)
            continue;
        thread->activity = arena_copy(&report->arena, activity, sizeof *activity);
        report->has_cpu_times = true;
        if (activity->socket_action)
            activity_set_socket(target, report, thread_running_on(thread), activity->socket_action,
                                activity->socket_fd);
    }
    report->observed = target->activity.recorded;
    if (!target->activity.recorded)
        diagnostics_note(
            &report->diagnostics, "activity",
            report->has_cpu_times
                ? "a crash's core has each thread's total CPU time, and no peers of sockets"
                : "the capture has no CPU times, ages or peers of sockets",
            "capture the running process with this release's snapcore");
}
