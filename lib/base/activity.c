#include "base/activity.h"

#include <arpa/inet.h>
#include <stdio.h>

/* A thread that serves requests sleeps or writes at least once for each, and few requests take
 * this much CPU. */
#define UNBROKEN_CPU_NS (100 * NS_PER_MS)

static uint64_t growth(uint64_t from, uint64_t to)
{
    return to - MIN(from, to);
}

struct cpu_use cpu_use_between(const struct cpu_counters *from, const struct cpu_counters *to,
                               uint32_t stops)
{
    const uint64_t span_ns = growth(from->age_ns, to->age_ns), seconds = span_ns / NS_PER_SECOND;
    /* A loop that allocates sleeps through each collection, about as often as the VM thread. That
     * also wakes once a second with nothing to do. */
    const uint64_t safepoints =
        growth(seconds, growth(from->safepoint_sleeps, to->safepoint_sleeps));
    const uint64_t forced = 2 * (safepoints + stops);
    /* A worker whose next request is always there never has to sleep for it. */
    const uint64_t sleeps = MAX(growth(forced, growth(from->sleeps, to->sleeps)),
                                (uint64_t)(to->bytes_read > from->bytes_read));
    return (struct cpu_use){.span_ns = span_ns,
                            .cpu_ns = growth(from->cpu_ns, to->cpu_ns),
                            .queued_ns = growth(from->queued_ns, to->queued_ns),
                            .sleeps = (uint32_t)MIN(sleeps, UINT32_MAX),
                            .transfers =
                                to->bytes > from->bytes
                                    ? (uint32_t)MIN(growth(from->calls, to->calls), UINT32_MAX)
                                    : 0};
}

bool cpu_use_is_burning(const struct cpu_use *use)
{
    /* The time in the run queue counts, since a busy machine gives no thread a whole core. */
    if (!use->span_ns || use->cpu_ns < UNBROKEN_CPU_NS ||
        use->cpu_ns + use->queued_ns < use->span_ns / 10 * 7)
        return false;
    const uint64_t breaks = (uint64_t)use->sleeps + use->transfers;
    /* A loop that logs on every turn has breaks, but takes a whole core and never sleeps. */
    return use->cpu_ns / (breaks + 1) >= UNBROKEN_CPU_NS ||
           (!use->sleeps && use->cpu_ns >= use->span_ns / 10 * 9);
}

const struct socket_facts *activity_find_socket(const struct process_activity *activity, int32_t fd)
{
    const size_t below = VEC_COUNT_UP_TO(&activity->sockets, fd, (uint64_t)fd);
    const struct socket_facts *found = below ? &activity->sockets.items[below - 1] : NULL;
    return found && found->fd == (uint64_t)fd ? found : NULL;
}

struct thread_activity *activity_find_thread(const struct process_activity *activity, int32_t tid)
{
    const size_t below = VEC_COUNT_UP_TO(&activity->threads, tid, (uint64_t)(uint32_t)tid);
    struct thread_activity *found = below ? &activity->threads.items[below - 1] : NULL;
    return found && found->tid == (uint32_t)tid ? found : NULL;
}

void activity_drop_addresses(struct process_activity *activity)
{
    VEC_EACH (socket, &activity->sockets) {
        memset(socket->address, 0, sizeof socket->address);
        socket->address_size = 0;
    }
}

void activity_free(struct process_activity *activity)
{
    VEC_FREE(&activity->threads);
    VEC_FREE(&activity->sockets);
}

uint32_t socket_idle_ms(const struct socket_facts *socket, enum socket_action action)
{
    /* A peer that does not read lets nothing be sent. One that is gone has data sent to it again
     * and again, and acknowledges none. */
    return action == SOCKET_WRITE ? MAX(socket->sent_ms, socket->acknowledged_ms)
                                  : socket->received_ms;
}

struct peer_text socket_peer_text(const struct socket_facts *socket)
{
    struct peer_text out = {""};
    char address[INET6_ADDRSTRLEN] = "*";
    const bool is_v6 = socket->address_size == sizeof(struct in6_addr);
    if (socket->address_size)
        inet_ntop(is_v6 ? AF_INET6 : AF_INET, socket->address, address, sizeof address);
    if (socket->port)
        snprintf(out.text, sizeof out.text, "%s%s%s:%u", is_v6 ? "[" : "", address,
                 is_v6 ? "]" : "", socket->port);
    return out;
}

bool is_poller_name(const char *name)
{
    static const char *const POLLERS[] = {"Read-Poller", "MasterPoller", "Master-Poller", NULL};
    return starts_with_any(name, POLLERS);
}
