/* Which bytes of memory are a stopped thread's stack. */
#pragma once

#include "process/foreign_stack.h"

/* Adds the range from the thread's red zone to its start. On an alternate signal stack, that is the
 * handler's frames and then the interrupted ones. `target` is from `target_open_process`. */
void live_stack_find(const struct target *target, const struct thread *thread, range_set *out);
