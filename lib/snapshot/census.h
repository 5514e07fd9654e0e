/* The processes of this pid namespace that are worth a snapshot. */
#pragma once

#include "base/vec.h"

#include <sys/types.h>

typedef VEC(pid_t) process_list;

/* Appends, by rising pid, each process whose memory we may read: no kernel thread, no zombie, and
 * never this one. Any of them may still refuse to be traced, or exit first. */
void census_take(process_list *out);
