/* Stacks that a thread was not born with: those of signal handlers and coroutines. */
#pragma once

#include "base/ranges.h"
#include "process/target.h"

enum {
    MAX_STACK_SWITCHES = 8,
    /* How far below its stack the sp of a thread can be that has overflowed it. */
    MAX_OVERSHOOT = 1024 * 1024,
    /* Nothing tells where a coroutine's stack ends, and the heap may follow it. A small core
     * withholds the data of both. */
    MAX_FOREIGN_STACK = 64 * 1024,
};

/* The part in use of a stack that the thread was not born with, given an `*sp` on it. That becomes
 * the sp which a signal interrupted, or 0 if the stack is not a handler's. */
struct range foreign_stack_in_use(const struct target *target, const struct thread *thread,
                                  uint64_t *sp);

/* Whether the word at `slot` is a signal handler's return address. `*base` is then the address of
 * the signal frame. Of the thread, only the signature mask is used. */
bool signal_frame_at_slot(const struct target *target, const struct thread *thread, uint64_t slot,
                          uint64_t *base, struct signal_frame *frame);
