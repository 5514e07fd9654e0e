#include "report/passing.h"

#include "report/application.h"
#include "report/origin.h"
#include "report/waits.h"

enum { MAX_PASSING = 8 };

static bool is_in_library(const struct report_thread *thread)
{
    for (size_t i = 0; i < thread->frame_count; i++)
        if (frame_in_program(&thread->frames[i]))
            return thread->frames[i].kind == FRAME_JAVA &&
                   !frame_in_application(&thread->frames[i]);
    return thread_waits_for_work(thread);
}

/* A runnable thread in a futex is at a safepoint, or wakes another. In any other system call, such
 * as a write to a full pipe, it may stay for long. */
static bool is_on_its_way(const struct report_thread *owner)
{
    static const char *const brief_calls[] = {"sun.nio.ch.EPollSelectorImpl.wakeup", NULL};
    const struct report_thread *platform = owner->java.carrier ?: owner;
    return owner->java.state == JAVA_RUNNABLE && owner->wait.kind == WAIT_NONE &&
           (!platform->in_system_call || platform->in_futex || thread_calls(owner, brief_calls));
}

bool queue_is_passing(const waiter_list *queue)
{
    const struct report_wait *wait = queue->items[0]->wait;
    const struct report_thread *owner = queue_owner(queue);
    if ((wait->kind != WAIT_MONITOR && wait->kind != WAIT_SYNCHRONIZER) ||
        (owner ? !is_on_its_way(owner) || !is_in_library(owner)
               : wait->holder != HOLDER_NOBODY && wait->holder != HOLDER_UNKNOWN))
        return false;
    size_t held_up = 0;
    VEC_EACH (waiter, queue) {
        if ((*waiter)->deadlocked || !is_in_library((*waiter)->thread))
            return false;
        held_up += !thread_waits_for_work((*waiter)->thread);
    }
    return held_up <= MAX_PASSING;
}
