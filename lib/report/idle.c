#include "report/idle.h"

#include "report/origin.h"
#include "report/shared_stack.h"
#include "report/waits.h"

static bool waits_in(const struct report_thread *thread, const char *const *parts)
{
    return thread_is_in_library_call(thread, parts, SIZE_MAX);
}

enum idleness thread_idleness(const struct report_thread *thread)
{
    static const char *const selectors[] = {"sun.nio.ch.EPoll.", ".EPollArrayWrapper.epollWait",
                                            "sun.nio.ch.Poller.subPollerLoop",
                                            ".channel.epoll.Native.epollWait", NULL};
    static const char *const acceptors[] = {"java.net.ServerSocket.accept",
                                            "sun.nio.ch.ServerSocketChannelImpl.accept",
                                            "sun.nio.ch.ServerSocketAdaptor.accept", NULL};
    static const char *const requests[] = {"javax.servlet.", "jakarta.servlet.", NULL};
    static const char *const socket_waits[] = {"sun.nio.ch.Poller.", NULL};
    if (thread->shared)
        return thread->shared->idleness;
    const enum idleness idleness = waits_in(thread, selectors)   ? IDLE_SELECTOR
                                   : waits_in(thread, acceptors) ? IDLE_ACCEPTOR
                                                                 : IDLE_NOT;
    /* A client library may wait for its answer in a selector. */
    if (idleness)
        return thread_calls(thread, requests) ? IDLE_NOT : idleness;
    const bool reads_socket = thread->java.is_virtual && waits_in(thread, socket_waits);
    return thread_waits_for_work(thread) && !reads_socket ? IDLE_WORKER : IDLE_NOT;
}

const char *idleness_awaited(enum idleness idleness)
{
    static const char *const names[] = {[IDLE_WORKER] = "a task",
                                        [IDLE_SELECTOR] = "network events",
                                        [IDLE_ACCEPTOR] = "a connection"};
    return names[idleness];
}
