/* How a thread's CPU time and its socket are written, wherever they appear. */
#pragma once

#include "render/printer.h"

/* "98% of a core for 2.0 s". The span must be known. */
void put_cpu_use(struct writer *out, const struct cpu_use *use);
/* A line for each of the commonest peers of these threads. */
void print_peers(struct writer *out, const view_thread_list *members, const char *indent);
/* The lines under a group's heading: its members' peers, and their CPU time if that is of note. */
void print_activity(const struct printer *printer, const struct group *group);
/* " cpu=12.34ms elapsed=5.67s", as in the JVM's own dump, or as much of it as is known. */
void put_jstack_times(struct writer *out, const struct report_thread *thread);
/* The members `cpu_ms`, `age_ms` and `io`. */
void set_activity_json(struct json_object *object, const struct report_thread *thread);
