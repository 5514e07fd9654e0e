/* Which JavaThread runs on which of the kernel's threads. */
#pragma once

#include "hotspot/jvm.h"

/* One entry for each of the target's threads, NULL where it is no Java thread. The caller frees
 * the array. Reorders `java`. */
const struct java_thread **pairing_find(const struct target *target, java_thread_list *java);
