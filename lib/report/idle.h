/* Threads that have nothing to do: a healthy server has hundreds. */
#pragma once

#include "report/report.h"

enum idleness { IDLE_NOT, IDLE_WORKER, IDLE_SELECTOR, IDLE_ACCEPTOR };

/* What a thread waits for, if that is new work. The thread must be asleep. */
enum idleness thread_idleness(const struct report_thread *thread);
/* "a task", "network events", "a connection"; NULL for IDLE_NOT. */
const char *idleness_awaited(enum idleness idleness);
