/* System calls that threads sleep in: what a stop does to them, and what they tell of a thread. */
#pragma once

#include "arch/arch.h"
#include "base/activity.h"
#include "base/arena.h"

enum { CALL_ARGUMENTS = 6 };

/* A sleeping thread, as /proc/PID/task/TID/syscall shows it. */
struct blocked_call {
    int64_t number; /* Negative if it sleeps outside any call, as in a page fault. */
    uint64_t arguments[CALL_ARGUMENTS];
    uint64_t sp, pc; /* The pc is where the call returns to. */
};

/* What a ptrace stop does to a call that sleeps. */
enum stop_effect {
    STOP_UNNOTICED,        /* The kernel makes the call again. */
    STOP_FAILS_WAIT,       /* It fails with EINTR. It has no timeout, so it can be made again. */
    STOP_FAILS_TIMED_WAIT, /* The same, but making it again would put its timeout off. */
    STOP_CUTS_TRANSFER,    /* It returns the count so far, which cannot be mended. */
    STOP_CUTS_WRITE,       /* The same, unless its first argument is an ordinary file. */
    STOP_CUTS_READ,        /* The same, if its first argument is a terminal. */
};

/* `memory` is read only for i386's socketcall and ipc. */
enum stop_effect arch_stop_effect(const struct arch *arch, const struct memory *memory,
                                  const struct blocked_call *call);

/* The call's name, as in the kernel's entry points; NULL if it is not one that we know. */
const char *arch_call_name(const struct arch *arch, int64_t number);

/* Gives a thread that was not stopped the registers that `call` shows, in `arena`, and marks it
 * `left_asleep`. The frame pointer and the thread pointer are 0 if they are unknown. */
void arch_set_sleeper(const struct arch *arch, const struct blocked_call *call, uint64_t fp,
                      uint64_t thread_pointer, struct arena *arena, struct thread *thread);

/* Whether a thread's registers are those of that sleep, interrupted or not. */
bool arch_is_in_call(const struct arch *arch, const struct thread *thread,
                     const struct blocked_call *call);

/* Whether `arch_restart_call` can work on this CPU. */
bool arch_can_restart_calls(const struct arch *arch);
/* If the stop has made the thread's call fail with EINTR, and the call is safe to repeat, changes
 * `general` so that the kernel repeats it unless a signal handler runs first. The caller must
 * then give those registers to the thread. */
bool arch_restart_call(const struct arch *arch, struct arena *arena, struct thread *thread);

/* Whether the registers show an unfinished call that the thread's kernel frames name too. */
bool arch_kernel_frames_fit(const struct arch *arch, const struct thread *thread);

/* What the thread's unfinished call does with one descriptor, which need not be a socket. A poll
 * of one descriptor, which is how a timeout is put on the others, is read from `memory`. */
enum socket_action arch_awaited_descriptor(const struct arch *arch, const struct memory *memory,
                                           const struct thread *thread, int32_t *fd);
