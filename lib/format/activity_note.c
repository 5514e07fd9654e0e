#include "format/activity_note.h"

/* The note states these sizes, so that a later release can append to each part. */
enum { HEADER_SIZE = 40, THREAD_SIZE = 116, SOCKET_SIZE = 40 };
enum { THREAD_HAS_AGE = 1, THREAD_HAS_COUNTS = 2 };
enum { SOCKET_ACCEPTED = 1, SOCKET_CONNECTING = 2, SOCKET_HAS_TIMES = 4, SOCKET_HAS_RECEIVED = 8 };

static void put_thread(byte_buffer *out, const struct thread_activity *thread)
{
    put_uint(out, thread->tid, 4);
    put_uint(
        out,
        (thread->has_age ? THREAD_HAS_AGE : 0U) | (thread->has_counts ? THREAD_HAS_COUNTS : 0U), 2);
    put_uint(out, thread->socket_action, 2);
    put_uint(out, (uint32_t)thread->socket_fd, 4);
    put_uint(out, thread->total.age_ns, 8);
    put_uint(out, thread->total.cpu_ns, 8);
    put_uint(out, thread->total.queued_ns, 8);
    put_uint(out, thread->total.runs, 8);
    put_uint(out, thread->total.sleeps, 8);
    put_uint(out, thread->total.calls, 8);
    put_uint(out, thread->total.bytes, 8);
    put_uint(out, thread->total.safepoint_sleeps, 8);
    put_uint(out, thread->start_ticks, 8);
    put_uint(out, thread->recent.span_ns, 8);
    put_uint(out, thread->recent.cpu_ns, 8);
    put_uint(out, thread->recent.queued_ns, 8);
    put_uint(out, thread->recent.sleeps, 4);
    put_uint(out, thread->recent.transfers, 4);
}

static void put_socket(byte_buffer *out, const struct socket_facts *socket, bool with_address)
{
    put_uint(out, socket->fd, 4);
    put_uint(out, socket->kind, 2);
    put_uint(out,
             (socket->accepted ? SOCKET_ACCEPTED : 0U) |
                 (socket->connecting ? SOCKET_CONNECTING : 0U) |
                 (socket->has_times ? SOCKET_HAS_TIMES : 0U) |
                 (socket->has_received ? SOCKET_HAS_RECEIVED : 0U),
             2);
    put_uint(out, socket->port, 2);
    put_uint(out, with_address ? socket->address_size : 0, 2);
    byte_buffer_append(out, with_address ? socket->address : NULL, sizeof socket->address);
    put_uint(out, socket->received_ms, 4);
    put_uint(out, socket->sent_ms, 4);
    put_uint(out, socket->acknowledged_ms, 4);
}

void activity_note_encode(const struct process_activity *process, bool with_addresses,
                          byte_buffer *out)
{
    put_uint(out, HEADER_SIZE, 4);
    put_uint(out, process->recorded, 4);
    put_uint(out, THREAD_SIZE, 4);
    put_uint(out, process->threads.count, 4);
    put_uint(out, SOCKET_SIZE, 4);
    put_uint(out, process->sockets.count, 4);
    put_uint(out, process->start_ticks, 8);
    put_uint(out, process->boot_ns, 8);
    VEC_EACH (thread, &process->threads)
        put_thread(out, thread);
    VEC_EACH (socket, &process->sockets)
        put_socket(out, socket, with_addresses);
}

static struct thread_activity take_thread(struct cursor cursor)
{
    struct thread_activity thread = {.tid = cursor_uint(&cursor, 4)};
    const uint64_t flags = cursor_uint(&cursor, 2), action = cursor_uint(&cursor, 2);
    thread.has_age = flags & THREAD_HAS_AGE;
    thread.has_counts = flags & THREAD_HAS_COUNTS;
    thread.socket_action = action <= SOCKET_CONNECT ? (enum socket_action)action : SOCKET_UNUSED;
    thread.socket_fd = (int32_t)cursor_uint(&cursor, 4);
    thread.total.age_ns = cursor_uint(&cursor, 8);
    thread.total.cpu_ns = cursor_uint(&cursor, 8);
    thread.total.queued_ns = cursor_uint(&cursor, 8);
    thread.total.runs = cursor_uint(&cursor, 8);
    thread.total.sleeps = cursor_uint(&cursor, 8);
    thread.total.calls = cursor_uint(&cursor, 8);
    thread.total.bytes = cursor_uint(&cursor, 8);
    thread.total.safepoint_sleeps = cursor_uint(&cursor, 8);
    thread.start_ticks = cursor_uint(&cursor, 8);
    thread.recent.span_ns = cursor_uint(&cursor, 8);
    thread.recent.cpu_ns = cursor_uint(&cursor, 8);
    thread.recent.queued_ns = cursor_uint(&cursor, 8);
    thread.recent.sleeps = (uint32_t)cursor_uint(&cursor, 4);
    thread.recent.transfers = (uint32_t)cursor_uint(&cursor, 4);
    return thread;
}

static struct socket_facts take_socket(struct cursor cursor)
{
    struct socket_facts socket = {.fd = cursor_uint(&cursor, 4)};
    const uint64_t kind = cursor_uint(&cursor, 2), flags = cursor_uint(&cursor, 2);
    socket.kind = kind <= SOCKET_UNIX ? (enum socket_kind)kind : SOCKET_OTHER;
    socket.accepted = flags & SOCKET_ACCEPTED;
    socket.connecting = flags & SOCKET_CONNECTING;
    socket.has_times = flags & SOCKET_HAS_TIMES;
    socket.has_received = flags & SOCKET_HAS_RECEIVED;
    socket.port = (uint16_t)cursor_uint(&cursor, 2);
    const uint64_t size = cursor_uint(&cursor, 2);
    const uint8_t *address = cursor_take(&cursor, sizeof socket.address);
    if (address && (size == 4 || size == sizeof socket.address)) {
        socket.address_size = (uint8_t)size;
        memcpy(socket.address, address, size);
    }
    socket.received_ms = (uint32_t)cursor_uint(&cursor, 4);
    socket.sent_ms = (uint32_t)cursor_uint(&cursor, 4);
    socket.acknowledged_ms = (uint32_t)cursor_uint(&cursor, 4);
    return socket;
}

bool activity_note_decode(struct span bytes, struct process_activity *process)
{
    struct cursor cursor = cursor_at(bytes, 0);
    const uint64_t header_size = cursor_uint(&cursor, 4), recorded = cursor_uint(&cursor, 4);
    const uint64_t thread_size = cursor_uint(&cursor, 4), thread_count = cursor_uint(&cursor, 4);
    const uint64_t socket_size = cursor_uint(&cursor, 4), socket_count = cursor_uint(&cursor, 4);
    const uint64_t sockets_at = header_size + thread_size * thread_count;
    if (header_size < HEADER_SIZE || thread_size < THREAD_SIZE || socket_size < SOCKET_SIZE ||
        !span_slice(bytes, header_size, thread_size * thread_count).data ||
        bytes.size - sockets_at != socket_size * socket_count)
        return false;
    process->recorded = recorded & 1;
    process->start_ticks = cursor_uint(&cursor, 8);
    process->boot_ns = cursor_uint(&cursor, 8);
    for (uint64_t i = 0; i < thread_count; i++)
        VEC_PUSH(&process->threads, take_thread(cursor_at(bytes, header_size + i * thread_size)));
    for (uint64_t i = 0; i < socket_count; i++)
        VEC_PUSH(&process->sockets, take_socket(cursor_at(bytes, sockets_at + i * socket_size)));
    VEC_SORT(&process->threads, compare_u64_items);
    VEC_SORT(&process->sockets, compare_u64_items);
    return true;
}
