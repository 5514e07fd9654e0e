/* Which threads burn CPU, and which wait for a peer that has gone silent. */
#pragma once

#include "report/wait_graph.h"

typedef VEC(const struct report_thread *) thread_refs;

/* Appends the platform threads that do nothing but compute, the busiest first. */
void busy_find_burners(const struct report *report, thread_refs *out);

/* For a thread whose socket has times: whether it waits for something that its peer owes it, which
 * is an answer, room to write, or a connection. One that waits for the next request does not. */
bool busy_is_owed_by_peer(const struct wait_graph *waits, const struct report_thread *thread);
/* For any thread: whether it has waited so for a second or more. */
bool busy_awaits_silent_peer(const struct wait_graph *waits, const struct report_thread *thread);
