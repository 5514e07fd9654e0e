/* The peers of a process's sockets, from the kernel's tables. */
#pragma once

#include "base/activity.h"
#include "proc/proc.h"

/* Replaces the sockets of `out` with those of the descriptors `fds`, which may repeat or be no
 * sockets. Times are known where we are in the process's network namespace, or may enter it, or
 * else may copy the descriptor for a moment without changing its socket. */
void proc_read_sockets(const struct proc *proc, const address_list *fds,
                       struct process_activity *out);

struct inet_diag_msg;
typedef void socket_visitor(void *context, const struct inet_diag_msg *row);

/* Gives each row of a table such as "net/tcp6", until `monotonic_ns` passes the deadline. A row has
 * the state, the inode and both ends. These tables need no privilege, but have no times. */
void proc_visit_socket_table(const struct proc *proc, const char *name, uint64_t deadline,
                             socket_visitor *visit, void *context);

/* Appends the descriptors that the process's epoll sets hold for a single event, which is how the
 * JDK waits on behalf of a virtual thread. It appends none if the process has so many descriptors
 * that the listing would hold it up. */
void proc_list_one_shot_fds(const struct proc *proc, address_list *fds);

/* `arch_awaited_descriptor`, with the process's memory as it is now. */
enum socket_action proc_awaited_descriptor(const struct proc *proc, const struct thread *thread,
                                           int32_t *fd);
