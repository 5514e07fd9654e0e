/* The ids that threads have inside a container. */
#pragma once

#include "hotspot/jvm.h"
#include "report/report.h"

/* gcore, run outside a container, records the host's thread ids. If the JVM knows its threads by
 * others, this gives each platform thread of the report its id inside, and keeps the host's. */
void inner_ids_restore(const struct target *target, const struct java_thread *const *pairs,
                       struct report *report);
