/* Which bytes of memory are a stopped thread's stack. */
#pragma once

#include "base/ranges.h"
#include "target/target.h"

enum { MAX_STACK_SWITCHES = 8 };

/* Adds the range from the thread's red zone to its start. On an alternate signal stack, that is the
 * handler's frames and then the interrupted ones. `target` is from `target_open_process`. */
void live_stack_find(const struct target *target, const struct thread *thread, range_set *out);

/* The part in use of a stack that the thread was not born with, given an `*sp` on it. That becomes
 * the sp which a signal interrupted, or 0 if the stack is not a handler's. */
struct range live_stack_foreign(const struct target *target, const struct thread *thread,
                                uint64_t *sp);

/* Whether the word at `slot` is a signal handler's return address. `*base` is then the address of
 * the signal frame. Of the thread, only the signature mask is used. */
bool live_stack_signal_frame(const struct target *target, const struct thread *thread,
                             uint64_t slot, uint64_t *base, struct signal_frame *frame);
