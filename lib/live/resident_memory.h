/* Reads much of a running process with little memory of our own, which its cgroup may lack. */
#pragma once

#include "base/ranges.h"
#include "process/target.h"

struct resident_memory;

/* `target` is from `target_open_process`, and `resident` has its resident pages. Both must outlive
 * the result, which is released with `free`. */
struct resident_memory *resident_memory_create(const struct target *target,
                                               const range_set *resident);
/* A page may be from any moment since the creation. Those that are not resident are unreadable, so
 * that nothing comes back from swap. */
struct memory resident_memory_only(struct resident_memory *memory);
/* The same, but the target's own reader supplies the other pages. */
struct memory resident_memory_first(struct resident_memory *memory);
