/* A full core, for reading a word or two of most of its pages outside the Java heap and the stacks.
 * Leaving those unmapped saves unpacking them from a compressed core. */
#pragma once

#include "core/direct_memory.h"
#include "hotspot/vm/tables.h"

#include <pthread.h>

/* glibc's default, and more than the JVM gives any thread of its own. */
#define USUAL_STACK_SIZE (8 * MIB)

struct mapped_core {
    const struct memory *rest;
    pthread_mutex_t rest_lock;
    struct direct_memory mapped;
};

/* Cannot fail: what is not mapped is read through the target. `tables` may be NULL. */
void mapped_core_open(struct mapped_core *core, const struct target *target,
                      const struct vm_tables *tables);
void mapped_core_close(struct mapped_core *core);

/* Gives the same bytes as the target's own reader, until the close, and to any number of
 * threads at once. */
struct memory mapped_core_memory(struct mapped_core *core);

/* Gives back the memory that reading the range has taken, if it is much. It can be read again. */
void mapped_core_release(const struct mapped_core *core, struct range range);
