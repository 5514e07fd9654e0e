/* Has one thread of a process make a userfaultfd for us: only the process itself can.
 *
 * The thread makes two system calls, userfaultfd and close. It makes them from a `syscall; ret` in
 * its C library, with a signal frame on its stack that returns it to where it slept. So if we die
 * at any point it restores itself; at worst it keeps the unused descriptor. x86-64 only. */
#pragma once

#include "proc/proc.h"

#include <fcntl.h>

/* The last is UFFD_USER_MODE_ONLY: such a descriptor needs no privilege. */
enum { USERFAULTFD_FLAGS = O_CLOEXEC | O_NONBLOCK | 1 };

/* Holds the process briefly, and adds that time to `*pause_ns`. Returns our copy of the descriptor;
 * or -1 with the reason, as a clause. */
int remote_userfaultfd_create(const struct proc *proc, const mapping_list *mappings,
                              uint32_t max_pause_ms, uint64_t *pause_ns, struct error *why_not);
