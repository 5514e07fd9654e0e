/* Counts a process's open descriptors by kind. It opens none of them, and keeps no name. */
#include "base/addrmap.h"
#include "proc/footprint.h"
#include "proc/sockets.h"

#include <fnmatch.h>
#include <linux/inet_diag.h>
#include <netinet/tcp.h>
#include <sys/xattr.h>

/* Past it, descriptors are only counted, and sockets keep an unknown state. */
#define TIME_LIMIT_NS NS_PER_SECOND

struct kind_pattern {
    const char *pattern;
    enum figure kind;
};

/* The last pattern matches everything. */
static enum figure match(const struct kind_pattern *patterns, const char *text)
{
    while (fnmatch(patterns->pattern, text, 0) != 0)
        patterns++;
    return patterns->kind;
}

static enum figure kind_of_socket(int folder, const char *name)
{
    static const struct kind_pattern PROTOCOLS[] = {{"TCP*", FIGURE_TCP_OTHER},
                                                    {"UDP*", FIGURE_UDP_SOCKETS},
                                                    {"UNIX*", FIGURE_UNIX_SOCKETS},
                                                    {"*", FIGURE_OTHER_SOCKETS}};
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d/%s", folder, name);
    char protocol[32] = "";
    getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    return match(PROTOCOLS, protocol);
}

/* Counts the inodes of TCP sockets in `tcp`, since several descriptors may share one. */
static enum figure kind_of(int folder, const char *name, struct addrmap *tcp)
{
    static const struct kind_pattern LINKS[] = {{"socket:*", FIGURE_OTHER_SOCKETS},
                                                {"pipe:*", FIGURE_PIPES},
                                                {"anon_inode:?eventpoll?", FIGURE_EPOLLS},
                                                {"anon_inode:?eventfd?", FIGURE_EVENTS},
                                                {"/memfd:*", FIGURE_OTHER_DESCRIPTORS},
                                                {"/* (deleted)", FIGURE_DELETED_FILES},
                                                {"/dev/shm/*", FIGURE_FILES},
                                                {"/dev/*", FIGURE_DEVICES},
                                                {"/*", FIGURE_FILES},
                                                {"*", FIGURE_OTHER_DESCRIPTORS}};
    char link[PATH_MAX];
    const ssize_t length = readlinkat(folder, name, link, sizeof link - 1);
    link[MAX(length, 0)] = '\0';
    enum figure kind = match(LINKS, link);
    if (kind == FIGURE_OTHER_SOCKETS)
        kind = kind_of_socket(folder, name);
    if (kind == FIGURE_TCP_OTHER) {
        const uint64_t inode = strtoull(link + strlen("socket:["), NULL, 10);
        uint64_t *count = addrmap_find(tcp, inode) ?: addrmap_add(tcp, inode, sizeof *count);
        ++*count;
    }
    return kind;
}

struct census {
    struct addrmap tcp;
    struct figures *figures;
};

static void sort_by_state(void *context, const struct inet_diag_msg *row)
{
    struct census *census = context;
    uint64_t *count = addrmap_find(&census->tcp, row->idiag_inode);
    if (!count)
        return;
    uint64_t *values = census->figures->values;
    values[FIGURE_TCP_OTHER] -= *count;
    values[row->idiag_state == TCP_LISTEN        ? FIGURE_TCP_LISTENING
           : row->idiag_state == TCP_ESTABLISHED ? FIGURE_TCP_ESTABLISHED
           : row->idiag_state == TCP_CLOSE_WAIT  ? FIGURE_TCP_CLOSE_WAIT
                                                 : FIGURE_TCP_OTHER] += *count;
    *count = 0;
}

void proc_count_descriptors(const struct proc *proc, struct figures *out)
{
    DIR *folder = proc_open_listing(proc, "fd");
    if (!folder)
        return;
    for (enum figure figure = FIGURE_DESCRIPTORS; figure < FIGURE_COUNT; figure++)
        figures_set(out, figure, 0);
    const uint64_t deadline = monotonic_ns() + TIME_LIMIT_NS;
    struct census census = {.figures = out};
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        out->values[FIGURE_DESCRIPTORS]++;
        out->values[monotonic_ns() < deadline ? kind_of(dirfd(folder), entry->d_name, &census.tcp)
                                              : FIGURE_OTHER_DESCRIPTORS]++;
    }
    closedir(folder);
    /* Java makes its IPv4 connections on IPv6 sockets, so one table is usually enough. */
    static const char *const TABLES[] = {"net/tcp6", "net/tcp"};
    for (size_t i = 0; i < ARRAY_SIZE(TABLES) && out->values[FIGURE_TCP_OTHER]; i++)
        proc_visit_socket_table(proc, TABLES[i], deadline + TIME_LIMIT_NS, sort_by_state, &census);
    addrmap_free(&census.tcp);
}
