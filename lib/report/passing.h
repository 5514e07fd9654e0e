/* Waits that any instant of a busy, healthy server has. */
#pragma once

#include "report/wait_graph.h"

/* Whether a few threads wait for a lock inside a library, whose owner is on its way or has just
 * left. */
bool queue_is_passing(const waiter_list *queue);
