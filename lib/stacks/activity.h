/* Gives a report's threads the CPU times and the sockets that the capture recorded. */
#pragma once

#include "process/target.h"
#include "report/report.h"

/* The report's first threads must be the target's, in its order. */
void activity_describe(const struct target *target, struct report *report);

/* Says that a thread waits on that descriptor, if the capture knows it as a socket. */
void activity_set_socket(const struct target *target, struct report *report,
                         struct report_thread *thread, enum socket_action action, int32_t fd);
