/* Which bytes of memory are a stopped thread's stack. */
#pragma once

#include "base/ranges.h"
#include "target/target.h"

/* Adds the range from the thread's red zone to its start. On an alternate signal stack, that is the
 * handler's frames and then the interrupted ones.
 *
 * `initial_sp` is where the process's first stack began, below the arguments and the environment.
 */
void live_stack_find(const struct target *target, const struct thread *thread, uint64_t initial_sp,
                     range_set *out);
