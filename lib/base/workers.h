/* One function on several threads. */
#pragma once

#include "base/common.h"

enum { MAX_WORKERS = 16 };

/* Calls `work` with each index below `count`, 0 on this thread, and waits for all. A thread that
 * cannot start is left out, so the workers must share one queue. The others take no signals. */
void workers_run(unsigned count, void (*work)(void *context, unsigned index), void *context);
