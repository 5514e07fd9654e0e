/* Works out two registers that /proc does not show of a sleeping thread. It is done while we have
 * the process, since a core lacks most code, and so that gdb has them too. */
#pragma once

#include "arch/calls.h"
#include "proc/proc.h"

/* The frame pointer, if unwinding will need it: that is, if a caller keeps one, and none of the
 * functions above it has saved it. Otherwise, or if the code does not tell, 0. */
uint64_t lost_frame_pointer(const struct proc *proc, const struct blocked_call *call);

/* The thread pointer of a thread of glibc's, or 0. On aarch64 that takes a `stopped` thread of the
 * same process to compare with; it may be NULL. */
uint64_t lost_thread_pointer(const struct proc *proc, int32_t tid, uint64_t sp,
                             const struct thread *stopped);
