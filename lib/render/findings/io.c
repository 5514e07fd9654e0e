/* A finding for each silent peer that threads wait for, and the words for any wait on a socket. */
#include "base/intern.h"
#include "io/json_value.h"
#include "render/activity.h"
#include "render/phrases.h"
#include "report/busy.h"

static const char *const VERBS[][2] = {[SOCKET_READ] = {"reads from", "read from"},
                                       [SOCKET_WRITE] = {"writes to", "write to"},
                                       [SOCKET_CONNECT] = {"connects to", "connect to"}};

/* The threads that do the same with one peer. */
struct peer_waits {
    const struct report_io *io; /* The first one's. */
    thread_refs threads;
    uint32_t least_ms, most_ms;
    bool ports_differ;
};

typedef VEC(struct peer_waits) peer_list;

/* Clients come from ever new ports, so only their address tells them apart. */
static void add_wait(peer_list *peers, struct intern *keys, const struct report_thread *thread)
{
    const struct report_io *io = thread->io;
    const struct socket_facts *socket = &io->socket;
    uint8_t key[sizeof socket->address + 6] = {(uint8_t)io->action, socket->accepted,
                                               socket->has_times, (uint8_t)socket->kind};
    if (!socket->accepted)
        memcpy(key + 4, &socket->port, 2);
    memcpy(key + 6, socket->address, socket->address_size);
    const uint32_t number = intern_add(keys, key, sizeof key);
    if (number >= peers->count)
        VEC_PUSH(peers, (struct peer_waits){.io = io, .least_ms = UINT32_MAX});
    struct peer_waits *peer = &peers->items[number];
    VEC_PUSH(&peer->threads, thread);
    peer->least_ms = MIN(peer->least_ms, socket_idle_ms(socket, io->action));
    peer->most_ms = MAX(peer->most_ms, socket_idle_ms(socket, io->action));
    peer->ports_differ |= socket->port != peer->io->socket.port;
}

static int most_threads_first(const void *left, const void *right)
{
    const struct peer_waits *a = left, *b = right;
    return compare_u64(b->threads.count, a->threads.count) ?: compare_u64(b->most_ms, a->most_ms);
}

static void put_range(struct writer *out, uint64_t least_ms, uint64_t most_ms)
{
    struct writer scratch = {0};
    put_time_span(&scratch, least_ms);
    AUTO_FREE char *least = xstrdup(writer_take(&scratch));
    put_time_span(&scratch, most_ms);
    if (strcmp(least, writer_take(&scratch)) != 0)
        writer_printf(out, "%s to ", least);
    put_time_span(out, most_ms);
    VEC_FREE(&scratch.bytes);
}

static void put_peer_waits(struct writer *out, const struct peer_waits *peer)
{
    const struct socket_facts *socket = &peer->io->socket;
    const bool several = peer->threads.count > 1;
    writer_printf(out, "%s %s%s", VERBS[peer->io->action][several],
                  !socket->accepted    ? ""
                  : peer->ports_differ ? "clients such as "
                                       : "the client ",
                  socket->port ? socket_peer_text(socket).text : "a Unix socket");
    if (!several)
        writer_printf(out, " (%sfd %" PRIu64 ")", socket->kind == SOCKET_UDP ? "UDP, " : "",
                      socket->fd);
    if (socket->has_times) {
        writer_put(out, ", silent for ");
        put_range(out, peer->least_ms, peer->most_ms);
    }
}

void print_peers(struct writer *out, const view_thread_list *members, const char *indent)
{
    enum { MAX_LINES = 3 };
    peer_list peers = {0};
    struct intern keys = {0};
    VEC_EACH (member, members)
        if ((*member)->thread->io)
            add_wait(&peers, &keys, (*member)->thread);
    VEC_SORT(&peers, most_threads_first);
    for (size_t i = 0; i < MIN(peers.count, MAX_LINES); i++) {
        writer_put(out, indent);
        if (members->count > 1)
            writer_printf(out, "%zu ", peers.items[i].threads.count);
        put_peer_waits(out, &peers.items[i]);
        writer_end_line(out);
    }
    if (peers.count > MAX_LINES) {
        writer_printf(out, "%s... %zu more; --full shows every peer", indent,
                      peers.count - MAX_LINES);
        writer_end_line(out);
    }
    VEC_EACH (peer, &peers)
        VEC_FREE(&peer->threads);
    VEC_FREE(&peers);
    intern_free(&keys);
}

void print_activity(const struct printer *printer, const struct group *group)
{
    enum { NOTABLE_MS = 1000 };
    struct writer *out = printer->out;
    print_peers(out, &group->members, "  ");
    uint64_t least = UINT64_MAX, most = 0;
    VEC_EACH (member, &group->members) {
        const struct thread_activity *activity = (*member)->thread->activity;
        if (!activity)
            return;
        least = MIN(least, activity->total.cpu_ns / NS_PER_MS);
        most = MAX(most, activity->total.cpu_ns / NS_PER_MS);
    }
    if (most < NOTABLE_MS && !printer->options->full)
        return;
    const struct thread_activity *first = group->members.items[0]->thread->activity;
    writer_style(out, STYLE_DIM);
    writer_put(out, "  CPU time ");
    put_range(out, least, most);
    if (group->members.count > 1) {
        writer_put(out, " each");
    } else if (first->has_age) {
        writer_put(out, ", age ");
        put_time_span(out, first->total.age_ns / NS_PER_MS);
    }
    writer_end_line(out);
}

void put_jstack_times(struct writer *out, const struct report_thread *thread)
{
    const struct thread_activity *activity = thread->activity;
    if (activity)
        writer_printf(out, " cpu=%.2fms", (double)activity->total.cpu_ns / 1e6);
    if (activity && activity->has_age)
        writer_printf(out, " elapsed=%.2fs", (double)activity->total.age_ns / 1e9);
}

void set_activity_json(json_object *object, const struct report_thread *thread)
{
    static const char *const actions[] = {
        [SOCKET_READ] = "read", [SOCKET_WRITE] = "write", [SOCKET_CONNECT] = "connect"};
    const struct thread_activity *activity = thread->activity;
    value_set(object, "cpu_ms",
              activity ? json_object_new_uint64(activity->total.cpu_ns / NS_PER_MS) : NULL);
    value_set(object, "age_ms",
              activity && activity->has_age
                  ? json_object_new_uint64(activity->total.age_ns / NS_PER_MS)
                  : NULL);
    if (!thread->io)
        return;
    const struct socket_facts *socket = &thread->io->socket;
    json_object *io = value_set_object(object, "io");
    value_set(io, "fd", json_object_new_uint64(socket->fd));
    value_set(io, "action", value_text(actions[thread->io->action]));
    value_set(io, "peer", socket->port ? value_text(socket_peer_text(socket).text) : NULL);
    value_set(io, "port", value_known(socket->port));
    value_set(io, "accepted", json_object_new_boolean(socket->accepted));
    value_set(io, "idle_ms",
              socket->has_times ? json_object_new_uint64(socket_idle_ms(socket, thread->io->action))
                                : NULL);
}

static void put_text(const struct printer *printer, const struct finding *finding)
{
    if (finding->threads.count == 1)
        put_thread(printer->out, finding->threads.items[0]);
    else
        writer_count(printer->out, finding->threads.count, "thread");
    writer_put(printer->out, " ");
    put_peer_waits(printer->out, finding->data);
}

static void print_silent_peers(const struct printer *printer, const struct finding *findings,
                               size_t count, size_t lines)
{
    enum { LINES_EACH = 4, MAX_SHOWN = 3 };
    const size_t shown = MIN(count, MAX(1, MIN(lines / LINES_EACH, MAX_SHOWN)));
    for (const struct finding *finding = findings; finding < findings + shown; finding++) {
        begin_finding(printer, finding);
        if (finding->threads.count > 1) {
            writer_put(printer->out, "  such as ");
            put_thread(printer->out, finding->threads.items[0]);
            writer_end_line(printer->out);
        }
        print_whereabouts(printer, finding->threads.items[0]);
        end_section(printer->out);
    }
    print_omission(printer->out, count - shown, "more silent peer");
}

void find_silent_peers(struct printer *printer)
{
    peer_list peers = {0};
    struct intern keys = {0};
    VEC_EACH (thread, &printer->report->threads)
        if (busy_awaits_silent_peer(&printer->waits, *thread))
            add_wait(&peers, &keys, *thread);
    VEC_SORT(&peers, most_threads_first);
    VEC_EACH (peer, &peers) {
        struct finding finding = {.kind = FINDING_IO,
                                  .label = "silent peer",
                                  .counted = true,
                                  .put_text = put_text,
                                  .print = print_silent_peers};
        VEC_EACH (thread, &peer->threads)
            VEC_PUSH(&finding.threads, *thread);
        free(peer->threads.items);
        peer->threads.items = NULL; /* Its count is still used. */
        finding.data = arena_copy(&printer->arena, peer, sizeof *peer);
        findings_add(printer, finding);
    }
    VEC_FREE(&peers);
    intern_free(&keys);
}
