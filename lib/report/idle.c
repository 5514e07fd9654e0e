#include "report/idle.h"

#include "report/origin.h"

/* The names are sought anywhere in a function's, since libraries are often shaded. */
static bool calls_within(const struct report_thread *thread, size_t depth, const char *const *parts)
{
    for (size_t i = 0; i < thread->frame_count && depth; i++) {
        const struct source_frame *frame = &thread->frames[i];
        if (frame->kind != FRAME_JAVA || !frame->function)
            continue;
        for (const char *const *part = parts; *part; part++)
            if (strstr(frame->function, *part))
                return true;
        depth -= frame_in_program(frame);
    }
    return false;
}

enum idleness thread_idleness(const struct report_thread *thread)
{
    enum { QUEUE_FRAMES = 4 };
    static const char *const workers[] = {".ThreadPoolExecutor.getTask", ".ForkJoinPool.awaitWork",
                                          "java.util.TimerThread.mainLoop", NULL};
    static const char *const selectors[] = {"sun.nio.ch.EPoll.", ".EPollArrayWrapper.epollWait",
                                            ".channel.epoll.Native.epollWait", NULL};
    static const char *const acceptors[] = {"java.net.ServerSocket.accept",
                                            "sun.nio.ch.ServerSocketChannelImpl.accept",
                                            "sun.nio.ch.ServerSocketAdaptor.accept", NULL};
    static const char *const requests[] = {"javax.servlet.", "jakarta.servlet.", NULL};
    if (calls_within(thread, QUEUE_FRAMES, workers))
        return IDLE_WORKER;
    const enum idleness idleness = calls_within(thread, 1, selectors)   ? IDLE_SELECTOR
                                   : calls_within(thread, 1, acceptors) ? IDLE_ACCEPTOR
                                                                        : IDLE_NOT;
    /* A client library may wait for its answer in a selector. */
    return idleness && calls_within(thread, SIZE_MAX, requests) ? IDLE_NOT : idleness;
}

const char *idleness_awaited(enum idleness idleness)
{
    static const char *const names[] = {[IDLE_WORKER] = "a task",
                                        [IDLE_SELECTOR] = "network events",
                                        [IDLE_ACCEPTOR] = "a connection"};
    return names[idleness];
}
