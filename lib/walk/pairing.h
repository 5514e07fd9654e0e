/* Which JavaThread runs on which of the kernel's threads. */
#pragma once

#include "hotspot/jvm.h"

/* One entry for each of the target's threads, NULL where it is no Java thread. The caller frees
 * the array. Reorders `java`. */
const struct java_thread **pairing_find(const struct target *target, java_thread_list *java);

/* gcore, run outside a container, records the host's thread ids. If the JVM knows its threads by
 * others, this gives each platform thread of the report its id inside, and keeps the host's. */
void pairing_restore_ids(const struct target *target, const struct java_thread *const *pairs,
                         struct report *report);
