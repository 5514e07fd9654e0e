#include "report/busy.h"

#include "base/intern.h"
#include "report/waits.h"

#include <ctype.h>
#include <signal.h>

enum { SILENCE_MS = 1000 };

static bool is_running(const struct report_thread *thread)
{
    return thread->frame_count && !thread->in_system_call && !thread->in_futex;
}

static bool is_candidate(const struct report *report, const struct report_thread *thread)
{
    /* A thread that faults was running, of course. A signal from outside lands on any thread. */
    const bool faulted = thread == report->crash.thread && report->crash.code != SI_USER;
    return thread->activity && !faulted && !thread_is_service(report, thread);
}

/* The threads whose names differ only in their digits. */
struct family {
    uint64_t resting_ns;
    size_t resting;
};

static uint32_t family_number(struct intern *stems, const struct report_thread *thread)
{
    char stem[64] = "";
    size_t length = 0;
    for (const char *at = thread->name; at && *at && length + 1 < sizeof stem; at++)
        if (!isdigit((unsigned char)*at))
            stem[length++] = *at;
    return intern_add(stems, stem, length + 1);
}

/* A kernel's core has only each thread's total. So the thread must be running, and stand far above
 * its resting fellows; or, if it has none, above all the program's resting threads together. The
 * main thread does not count among those, since it did the work of starting. */
static void find_by_totals(const struct report *report, thread_refs *out)
{
    enum { FAR_ABOVE = 5 };
    struct intern stems = {0};
    AUTO_FREE struct family *families = xcalloc(report->threads.count + 1, sizeof *families);
    uint64_t resting_ns = 0;
    VEC_EACH (each, &report->threads) {
        const struct report_thread *thread = *each;
        if (!is_candidate(report, thread) || is_running(thread) ||
            (thread->name &&
             (!strcmp(thread->name, "main") || !strcmp(thread->name, "DestroyJavaVM"))))
            continue;
        struct family *family = &families[family_number(&stems, thread)];
        family->resting++;
        family->resting_ns += thread->activity->total.cpu_ns;
        resting_ns += thread->activity->total.cpu_ns;
    }
    VEC_EACH (each, &report->threads) {
        const struct report_thread *thread = *each;
        if (!is_candidate(report, thread) || !is_running(thread))
            continue;
        const struct family *family = &families[family_number(&stems, thread)];
        const uint64_t usual =
            family->resting ? family->resting_ns / family->resting * FAR_ABOVE : resting_ns;
        if (thread->activity->total.cpu_ns >= MAX(usual, NS_PER_SECOND))
            VEC_PUSH(out, thread);
    }
    intern_free(&stems);
}

static int most_cpu_first(const void *left, const void *right)
{
    const struct report_thread *const *a = left, *const *b = right;
    return compare_u64((*b)->activity->total.cpu_ns, (*a)->activity->total.cpu_ns)
               ?: compare_u64((uint32_t)(*a)->tid, (uint32_t)(*b)->tid);
}

void busy_find_burners(const struct report *report, thread_refs *out)
{
    if (report->has_cpu_times && !report->observed)
        find_by_totals(report, out);
    VEC_EACH (thread, &report->threads)
        if (report->observed && (*thread)->activity &&
            thread_running_on(*thread)->java.state <= JAVA_RUNNABLE &&
            cpu_use_is_burning(&(*thread)->activity->recent) && is_candidate(report, *thread))
            VEC_PUSH(out, *thread);
    VEC_SORT(out, most_cpu_first);
}

/* Code that reads from a socket only when it is owed something. */
static bool is_in_exchange(const struct report_thread *thread, bool as_client)
{
    static const char *const HANDLERS[] = {"javax.servlet.", "jakarta.servlet.",
                                           "com.sun.net.httpserver.Filter", NULL};
    static const char *const CLIENTS[] = {"sun.net.www.",
                                          "org.apache.http.impl.",
                                          "org.apache.hc.client5.",
                                          "okhttp3.internal.http1.",
                                          "org.postgresql.jdbc.PgStatement.",
                                          "org.postgresql.core.v3.ConnectionFactoryImpl.",
                                          "com.mysql.",
                                          "org.mariadb.jdbc.",
                                          "oracle.jdbc.driver.",
                                          "com.microsoft.sqlserver.jdbc.",
                                          "sun.security.ssl.SSLSocketImpl.startHandshake",
                                          NULL};
    for (size_t i = 0; i < thread->frame_count; i++)
        if (starts_with_any(thread->frames[i].function, HANDLERS) ||
            (as_client && starts_with_any(thread->frames[i].function, CLIENTS)))
            return true;
    return false;
}

/* The kernel's clock ticks every few milliseconds, so an answer and the next question often have
 * the same time. The peer's delayed acknowledgement of that question then comes a little later. */
static bool spoke_last(const struct socket_facts *socket)
{
    enum { MAX_ACK_DELAY_MS = 500 };
    return socket->sent_ms < socket->received_ms ||
           (socket->sent_ms == socket->received_ms &&
            socket->acknowledged_ms + 10 < socket->sent_ms &&
            socket->sent_ms - socket->acknowledged_ms <= MAX_ACK_DELAY_MS);
}

/* Such a thread reads its connection all the time, and what is sent on it, like a heartbeat or an
 * acknowledgement, may need no answer. */
static bool is_standing_reader(const struct report_thread *thread)
{
    static const char *const LOOPS[] = {"com.rabbitmq.client.impl.AMQConnection$MainLoop.",
                                        "org.apache.activemq.transport.tcp.TcpTransport.run",
                                        "org.eclipse.paho.client.mqttv3.internal.CommsReceiver.",
                                        "io.nats.client.impl.NatsConnectionReader.",
                                        "okhttp3.internal.http2.Http2Connection$ReaderRunnable.",
                                        "com.mongodb.internal.connection.DefaultServerMonitor$",
                                        "com.sun.jndi.ldap.Connection.run",
                                        NULL};
    return thread_calls(thread, LOOPS);
}

bool busy_is_owed_by_peer(const struct wait_graph *waits, const struct report_thread *thread)
{
    const struct socket_facts *socket = &thread->io->socket;
    return thread->io->action != SOCKET_READ ||
           (!socket->accepted && (!socket->has_received || spoke_last(socket)) &&
            !is_standing_reader(thread)) ||
           wait_graph_held_by(waits, thread) || is_in_exchange(thread, !socket->accepted);
}

bool busy_awaits_silent_peer(const struct wait_graph *waits, const struct report_thread *thread)
{
    const struct report_io *io = thread->io;
    if (!io || !io->socket.has_times || socket_idle_ms(&io->socket, io->action) < SILENCE_MS)
        return false;
    /* A pooled connection may have been quiet for long before it was just asked something. */
    return (io->action != SOCKET_READ || io->socket.sent_ms >= SILENCE_MS) &&
           busy_is_owed_by_peer(waits, thread);
}
