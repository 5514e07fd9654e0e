/* Threads that are blocked on a glibc pthread mutex, and the threads that own those mutexes. */
#pragma once

#include "process/target.h"
#include "report/report.h"

/* Fills `wait` and adds a lock line. Call it last: the first threads of the report are the
 * target's, in order, with their frames and their waits for Java locks. What it reads depends on
 * neither. */
void mutex_waits_find(const struct target *target, struct report *report);
