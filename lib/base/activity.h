/* What the kernel tells of a process beside its memory: the CPU time of each thread, and the
 * sockets that threads wait on. A zeroed structure means that nothing is known. */
#pragma once

#include "base/vec.h"

/* What the kernel has counted for a thread since it began. */
struct cpu_counters {
    uint64_t age_ns, cpu_ns;
    uint64_t queued_ns; /* It was ready to run, and waited for a CPU. */
    uint64_t runs;      /* How often it was given a CPU. */
    /* The rest is read only for a thread with `has_counts`, and is otherwise 0. */
    uint64_t sleeps;           /* Its voluntary context switches. */
    uint64_t calls, bytes;     /* Its reads and writes. */
    uint64_t bytes_read;       /* A part of those. No file stores it. */
    uint64_t safepoint_sleeps; /* The sleeps of the JVM's VM thread. */
};

/* What one thread did in a stretch of time. */
struct cpu_use {
    uint64_t span_ns; /* The length of the stretch; 0 if it was not measured. */
    uint64_t cpu_ns, queued_ns;
    uint32_t sleeps;    /* Of its own will: those that a JVM's safepoints explain are left out. */
    uint32_t transfers; /* Its reads and writes, if any of them moved a byte. */
};

/* `stops` is how many times we have paused the process in between. */
struct cpu_use cpu_use_between(const struct cpu_counters *from, const struct cpu_counters *to,
                               uint32_t stops);
/* Whether the thread did nothing but compute: it neither rested nor served requests. */
bool cpu_use_is_burning(const struct cpu_use *use);

enum socket_action { SOCKET_UNUSED, SOCKET_READ, SOCKET_WRITE, SOCKET_CONNECT };

struct thread_activity {
    uint64_t tid; /* As in `struct thread`. */
    bool has_age;
    bool has_counts; /* All of `total` was read. */
    bool was_busy;   /* Around the pause. Only the capture itself knows this. */
    struct cpu_counters total;
    uint64_t start_ticks; /* Since boot. It tells the thread from a later one with its id. */
    /* Only for a thread that was busy at the capture: the moments after it, or its whole life. */
    struct cpu_use recent;
    enum socket_action socket_action;
    int32_t socket_fd;
};

enum socket_kind { SOCKET_OTHER, SOCKET_TCP, SOCKET_UDP, SOCKET_UNIX };

struct socket_facts {
    uint64_t fd;
    enum socket_kind kind;
    uint8_t address[16];  /* Of the peer, in network order. */
    uint8_t address_size; /* 4 or 16; 0 if it is unknown, or withheld as in a pack. */
    uint16_t port;        /* Of the peer; 0 if there is none. */
    bool accepted;        /* The peer is a client: it came in through a listening port. */
    bool connecting;
    /* The rest is from struct tcp_info, and holds only with `has_times`. */
    bool has_times, has_received;
    uint32_t received_ms, sent_ms, acknowledged_ms; /* Since the last data or acknowledgement. */
};

struct process_activity {
    bool recorded;        /* Its sockets were looked at, and its busy threads watched. */
    uint64_t start_ticks; /* Of the process, since boot. */
    uint64_t boot_ns;     /* CLOCK_BOOTTIME at the capture, which orders captures of one process. */
    VEC(struct thread_activity) threads; /* By id. Only those whose CPU time is known. */
    VEC(struct socket_facts) sockets;    /* Sorted by `fd`. */
};

/* NULL if nothing was recorded for that descriptor. */
const struct socket_facts *activity_find_socket(const struct process_activity *activity,
                                                int32_t fd);

/* How long the peer has done nothing for a thread that waits so. Needs `has_times`. */
uint32_t socket_idle_ms(const struct socket_facts *socket, enum socket_action action);

/* NULL if nothing is known of that thread. */
struct thread_activity *activity_find_thread(const struct process_activity *activity, int32_t tid);
/* Leaves each peer only its port. */
void activity_drop_addresses(struct process_activity *activity);
void activity_free(struct process_activity *activity);

/* Whether it names a thread with which the JDK watches the sockets of virtual threads. */
bool is_poller_name(const char *name);

struct peer_text {
    char text[56];
};

/* "10.0.0.7:5432" or "[::1]:80"; "*:5432" without the address, and "" without a peer. */
struct peer_text socket_peer_text(const struct socket_facts *socket);
