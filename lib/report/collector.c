#include "report/collector.h"

/* JDK 8 counts a thread as running while it waits for the lock under which it reports its stop. */
bool thread_holds_up_safepoint(const struct report_thread *thread)
{
    if (!thread->java.holds_up_safepoint || !thread->in_futex)
        return thread->java.holds_up_safepoint;
    for (size_t i = 0; i < thread->frame_count && thread->frames[i].kind == FRAME_NATIVE; i++) {
        const char *function = thread->frames[i].function;
        if (function && starts_with(function, "SafepointSynchronize::block"))
            return false;
    }
    return true;
}
