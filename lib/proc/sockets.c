#include "proc/sockets.h"

#include "arch/calls.h"
#include "base/addrmap.h"
#include "proc/text.h"

#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/xattr.h>

/* They are the same on every CPU, and newer than some headers. */
enum { PIDFD_OPEN = 434, PIDFD_GETFD = 438 };

/* From the kernel's net/tcp_states.h. */
enum { STATE_SYN_SENT = 2, STATE_SYN_RECV, STATE_TIME_WAIT = 6, STATE_CLOSE, STATE_LISTEN = 10 };
enum { PORT_COUNT = 1 << 16, REPLY_SIZE = 32768 };
/* The kernel locks an epoll set while it lists the members, at about a microsecond for each, and
 * meanwhile the process gets no event from it. */
enum { MAX_DESCRIPTORS = 1 << 14 };
/* The tables list every socket of the namespace, and a host may have millions. */
#define TIME_LIMIT_NS NS_PER_SECOND

static const struct protocol {
    const char *name;  /* As system.sockprotoname has it. */
    const char *table; /* In /proc/PID. */
    enum socket_kind kind;
    uint8_t family;
} PROTOCOLS[] = {
    {"TCP", "net/tcp", SOCKET_TCP, AF_INET}, {"TCPv6", "net/tcp6", SOCKET_TCP, AF_INET6},
    {"UDP", "net/udp", SOCKET_UDP, AF_INET}, {"UDPv6", "net/udp6", SOCKET_UDP, AF_INET6},
    {"UNIX", NULL, SOCKET_UNIX, AF_UNIX},    {"UNIX-STREAM", NULL, SOCKET_UNIX, AF_UNIX},
};

struct wanted {
    struct socket_facts facts;
    uint64_t inode;
    uint16_t local_port;
};

struct search {
    const struct proc *proc;
    struct addrmap by_inode; /* Of `struct wanted`. */
    bool listening[PORT_COUNT];
    bool lacks_times;
    uint64_t deadline;
};

/* Takes one row of a table. Returns the socket if it is wanted. */
static struct socket_facts *take_row(struct search *search, const struct inet_diag_msg *row)
{
    struct wanted *wanted = addrmap_find(&search->by_inode, row->idiag_inode);
    if (row->idiag_state == STATE_LISTEN)
        search->listening[ntohs(row->id.idiag_sport)] = true;
    if (!wanted || !row->id.idiag_dport)
        return NULL;
    struct socket_facts *facts = &wanted->facts;
    struct in6_addr address;
    memcpy(&address, row->id.idiag_dst, sizeof address);
    /* Java makes its IPv4 connections on IPv6 sockets. */
    const bool mapped = row->idiag_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address);
    facts->address_size = mapped || row->idiag_family == AF_INET ? 4 : sizeof address;
    memcpy(facts->address, &row->id.idiag_dst[mapped ? 3 : 0], facts->address_size);
    facts->port = ntohs(row->id.idiag_dport);
    facts->connecting = row->idiag_state == STATE_SYN_SENT;
    wanted->local_port = ntohs(row->id.idiag_sport);
    return facts;
}

/* The kernel keeps no time of the first SYN. It repeats the SYN after a second, and from the first
 * backoff on after twice the previous wait, so the waits add up to the time. */
static uint32_t connecting_ms(const struct tcp_info *info, uint32_t expires_ms)
{
    enum { MAX_BACKOFF = 16 };
    const uint32_t backoff = MIN(info->tcpi_backoff, MAX_BACKOFF), wait = info->tcpi_rto / 1000;
    const uint32_t first_wait = wait >> backoff;
    const uint32_t plain = info->tcpi_retransmits - MIN(info->tcpi_retransmits, backoff);
    return plain * first_wait + (wait - first_wait) + (wait - MIN(wait, expires_ms));
}

/* `expires_ms` is the time until the next retransmission. */
static void take_times(struct socket_facts *facts, const struct tcp_info *info, uint32_t expires_ms)
{
    facts->has_times = true;
    facts->has_received = info->tcpi_data_segs_in > 0;
    facts->received_ms = info->tcpi_last_data_recv;
    facts->sent_ms = info->tcpi_last_data_sent;
    facts->acknowledged_ms = info->tcpi_last_ack_recv;
    if (facts->connecting)
        facts->received_ms = facts->sent_ms = facts->acknowledged_ms =
            connecting_ms(info, expires_ms);
}

static void take_reply(struct search *search, const struct nlmsghdr *header)
{
    const struct inet_diag_msg *row = NLMSG_DATA(header);
    struct socket_facts *facts = take_row(search, row);
    size_t at = NLMSG_SPACE(sizeof *row);
    while (facts && at + sizeof(struct rtattr) <= header->nlmsg_len) {
        const struct rtattr *attribute = (const void *)((const uint8_t *)header + at);
        if (attribute->rta_len < sizeof *attribute || at + attribute->rta_len > header->nlmsg_len)
            return;
        at += RTA_ALIGN(attribute->rta_len);
        if (attribute->rta_type != INET_DIAG_INFO)
            continue;
        struct tcp_info info = {0};
        memcpy(&info, attribute + 1, MIN(sizeof info, attribute->rta_len - sizeof *attribute));
        take_times(facts, &info, row->idiag_expires);
    }
}

/* Asks sock_diag, as `ss -ti` does. False unless it answered in full. */
static bool ask_kernel(struct search *search, int netlink, uint8_t family, uint32_t states)
{
    const struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {{.nlmsg_len = sizeof request,
                  .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                  .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
                 {.sdiag_family = family,
                  .sdiag_protocol = IPPROTO_TCP,
                  .idiag_ext = 1 << (INET_DIAG_INFO - 1),
                  .idiag_states = states}};
    if (netlink < 0 || send(netlink, &request, sizeof request, 0) < 0)
        return false;
    AUTO_FREE uint8_t *reply = xmalloc(REPLY_SIZE);
    for (ssize_t size; monotonic_ns() < search->deadline &&
                       (size = recv(netlink, reply, REPLY_SIZE, MSG_DONTWAIT)) > 0;)
        for (size_t at = 0; at + NLMSG_LENGTH(sizeof(int)) <= (size_t)size;) {
            const struct nlmsghdr *header = (const void *)(reply + at);
            if (header->nlmsg_type == NLMSG_DONE)
                return *(const int *)NLMSG_DATA(header) == 0;
            if (header->nlmsg_type != SOCK_DIAG_BY_FAMILY ||
                at + header->nlmsg_len > (size_t)size ||
                header->nlmsg_len < NLMSG_LENGTH(sizeof(struct inet_diag_msg)))
                return false;
            take_reply(search, header);
            at += NLMSG_ALIGN(header->nlmsg_len);
        }
    return false;
}

/* Reads "ADDRESS:PORT". The address is printed as words of 32 bits, just as they lie in memory. */
static void parse_endpoint(const char *text, uint32_t address[4], uint16_t *port)
{
    const size_t length = strcspn(text, ":");
    for (size_t i = 0; i < MIN(length / 8, 4); i++) {
        char word[9] = "";
        memcpy(word, text + 8 * i, 8);
        address[i] = (uint32_t)strtoul(word, NULL, 16);
    }
    *port = text[length] ? htons((uint16_t)strtoul(text + length + 1, NULL, 16)) : 0;
}

void proc_visit_socket_table(const struct proc *proc, const char *name, uint64_t deadline,
                             socket_visitor *visit, void *context)
{
    enum { LOCAL = 1, REMOTE, STATE, INODE = 9, FIELD_COUNT };
    const int fd = proc_open_entry(proc, name, O_RDONLY);
    FILE *table = fd < 0 ? NULL : fdopen(fd, "r");
    if (!table)
        return;
    for (char line[512]; monotonic_ns() < deadline && fgets(line, sizeof line, table);) {
        char *fields[FIELD_COUNT], *rest;
        for (size_t i = 0; i < FIELD_COUNT; i++)
            fields[i] = strtok_r(i ? NULL : line, " ", &rest);
        if (!fields[INODE])
            continue;
        struct inet_diag_msg row = {.idiag_family = strchr(name, '6') ? AF_INET6 : AF_INET,
                                    .idiag_state = (uint8_t)strtoul(fields[STATE], NULL, 16),
                                    .idiag_inode = (uint32_t)strtoul(fields[INODE], NULL, 10)};
        parse_endpoint(fields[LOCAL], row.id.idiag_src, &row.id.idiag_sport);
        parse_endpoint(fields[REMOTE], row.id.idiag_dst, &row.id.idiag_dport);
        visit(context, &row);
    }
    fclose(table);
}

static void visit_row(void *search, const struct inet_diag_msg *row)
{
    take_row(search, row);
}

static int open_netlink(void)
{
    return socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
}

/* Takes a namespace in `*fd`, and leaves a netlink socket of it there, or -1. */
static void *open_netlink_inside(void *fd)
{
    *(int *)fd = setns(*(int *)fd, CLONE_NEWNET) == 0 ? open_netlink() : -1;
    return NULL;
}

/* A netlink socket stays with the namespace that it was made in, so only a thread that ends at
 * once has to enter it. That needs CAP_SYS_ADMIN. */
static int open_netlink_of(const struct proc *proc)
{
    AUTO_CLOSE const int space = proc_open_entry(proc, "ns/net", O_RDONLY);
    struct stat theirs, ours;
    if (fstat(space, &theirs) != 0 || stat("/proc/thread-self/ns/net", &ours) != 0 ||
        theirs.st_ino == ours.st_ino)
        return open_netlink();
    int fd = space;
    pthread_t thread;
    if (pthread_create(&thread, NULL, open_netlink_inside, &fd) != 0)
        return -1;
    pthread_join(thread, NULL);
    return fd;
}

static void read_tables(struct search *search, const bool *needed)
{
    const uint32_t open = ~(1U << STATE_SYN_RECV | 1U << STATE_TIME_WAIT | 1U << STATE_CLOSE);
    AUTO_CLOSE const int netlink = open_netlink_of(search->proc);
    for (size_t i = 0; i < ARRAY_SIZE(PROTOCOLS); i++) {
        const struct protocol *protocol = &PROTOCOLS[i];
        /* An accepted socket has the family of its listener, so one table shows both. */
        if (needed[i] && protocol->table &&
            (protocol->kind != SOCKET_TCP ||
             !ask_kernel(search, netlink, protocol->family, open))) {
            proc_visit_socket_table(search->proc, protocol->table, search->deadline, visit_row,
                                    search);
            search->lacks_times |= protocol->kind == SOCKET_TCP;
        }
    }
}

/* Whether the line of /proc/PID/cgroup that names a controller is the same in both, or in neither.
 */
static bool has_same_cgroup(const char *ours, const char *theirs, const char *controller)
{
    const char *a = strstr(ours, controller), *b = strstr(theirs, controller);
    return a && b ? strncmp(a, b, strcspn(a, "\n") + 1) == 0 : a == b;
}

/* The kernel moves a socket to the network class and priority of whoever receives a copy of it, so
 * this is -1 unless ours are the process's own. */
static int open_lender(const struct proc *proc)
{
    AUTO_FREE char *ours = proc_text_read(AT_FDCWD, "/proc/self/cgroup");
    AUTO_FREE char *theirs = proc_read_entry(proc, "cgroup");
    return ours && theirs && has_same_cgroup(ours, theirs, "net_cls") &&
                   has_same_cgroup(ours, theirs, "net_prio")
               ? (int)syscall(PIDFD_OPEN, proc->pid, 0)
               : -1;
}

/* Where sock_diag is out of reach, a copy of the descriptor needs only the right to trace. */
static void borrow_times(int lender, uint64_t inode, struct socket_facts *facts)
{
    AUTO_CLOSE const int copy = (int)syscall(PIDFD_GETFD, lender, (int)facts->fd, 0);
    struct stat status;
    struct tcp_info info = {0};
    socklen_t size = sizeof info;
    if (copy >= 0 && fstat(copy, &status) == 0 && status.st_ino == inode &&
        getsockopt(copy, IPPROTO_TCP, TCP_INFO, &info, &size) == 0)
        take_times(facts, &info, UINT32_MAX);
}

/* 0 unless it is a socket. Only the link's text is read, since a file's own server may hang. */
static uint64_t socket_inode(const char *path)
{
    char link[32] = "";
    return readlink(path, link, sizeof link - 1) > 0 && starts_with(link, "socket:[")
               ? strtoull(link + strlen("socket:["), NULL, 10)
               : 0;
}

void proc_read_sockets(const struct proc *proc, const address_list *fds,
                       struct process_activity *out)
{
    out->sockets.count = 0;
    if (!fds->count)
        return;
    AUTO_FREE struct search *search = xcalloc(1, sizeof *search);
    search->proc = proc;
    search->deadline = monotonic_ns() + TIME_LIMIT_NS;
    const int32_t tid = proc_live_tid(proc);
    AUTO_FREE const struct wanted **found = xcalloc(fds->count, sizeof(struct wanted *));
    bool needed[ARRAY_SIZE(PROTOCOLS)] = {0}, any = false;
    for (size_t i = 0; i < fds->count; i++) {
        char path[80], name[16] = "";
        snprintf(path, sizeof path, "/proc/self/fd/%d/task/%d/fd/%" PRIu64, proc->directory, tid,
                 fds->items[i]);
        const uint64_t inode = socket_inode(path);
        if (!inode || (found[i] = addrmap_find(&search->by_inode, inode)))
            continue;
        struct wanted *wanted = addrmap_add(&search->by_inode, inode, sizeof *wanted);
        wanted->inode = inode;
        found[i] = wanted;
        any |= getxattr(path, "system.sockprotoname", name, sizeof name - 1) > 0;
        for (size_t p = 0; p < ARRAY_SIZE(PROTOCOLS); p++)
            if (strcmp(name, PROTOCOLS[p].name) == 0) {
                wanted->facts.kind = PROTOCOLS[p].kind;
                needed[p] = true;
            }
    }
    if (any)
        read_tables(search, needed);
    AUTO_CLOSE const int lender = search->lacks_times ? open_lender(proc) : -1;
    struct addrmap listed = {0};
    for (size_t i = 0; i < fds->count; i++) {
        if (!found[i] || addrmap_find(&listed, fds->items[i] + 1))
            continue;
        addrmap_add(&listed, fds->items[i] + 1, 0);
        struct socket_facts facts = found[i]->facts;
        facts.fd = fds->items[i];
        facts.accepted = facts.kind == SOCKET_TCP && search->listening[found[i]->local_port];
        if (lender >= 0 && facts.kind == SOCKET_TCP && facts.port && !facts.has_times)
            borrow_times(lender, found[i]->inode, &facts);
        VEC_PUSH(&out->sockets, facts);
    }
    VEC_SORT(&out->sockets, compare_u64_items);
    addrmap_free(&listed);
    addrmap_free(&search->by_inode);
}

/* Each member is a line like "tfd:        9 events: 40000019 data: ...". */
static void list_one_shot_members(const char *fdinfo, address_list *fds)
{
    for (const char *line = fdinfo; line && (line = strstr(line, "\ntfd:")); line++) {
        char *rest;
        const uint64_t fd = strtoull(line + strlen("\ntfd:"), &rest, 10);
        const uint64_t events =
            starts_with(rest, " events:") ? strtoull(rest + strlen(" events:"), NULL, 16) : 0;
        if (events & EPOLLONESHOT && events & (EPOLLIN | EPOLLOUT) && fds->count < MAX_DESCRIPTORS)
            VEC_PUSH(fds, fd);
    }
}

static bool has_too_many_descriptors(DIR *listing)
{
    size_t count = 0;
    while (count <= MAX_DESCRIPTORS && readdir(listing))
        count++;
    rewinddir(listing);
    return count > MAX_DESCRIPTORS;
}

void proc_list_one_shot_fds(const struct proc *proc, address_list *fds)
{
    DIR *listing = proc_open_listing(proc, "fd");
    if (!listing)
        return;
    const size_t limit = has_too_many_descriptors(listing) ? 0 : MAX_DESCRIPTORS;
    const struct dirent *entry;
    for (size_t i = 0; i < limit && (entry = readdir(listing)); i++) {
        char link[32] = "";
        if (readlinkat(dirfd(listing), entry->d_name, link, sizeof link - 1) < 0 ||
            strcmp(link, "anon_inode:[eventpoll]") != 0)
            continue;
        AUTO_FREE char *name = xasprintf("fdinfo/%s", entry->d_name);
        AUTO_FREE char *fdinfo = proc_read_entry(proc, name);
        list_one_shot_members(fdinfo, fds);
    }
    closedir(listing);
}

static size_t read_process(void *proc, uint64_t address, void *out, size_t size)
{
    return proc_read(proc, address, out, size);
}

enum socket_action proc_awaited_descriptor(const struct proc *proc, const struct thread *thread,
                                           int32_t *fd)
{
    const struct memory memory = {read_process, (void *)proc, proc->arch->word_size};
    return arch_awaited_descriptor(proc->arch, &memory, thread, fd);
}
