/* The outermost frame of a thread, where no CFI says that it is. */
#pragma once

#include "native/stepping.h"

/* The new thread's side of clone. It shares instructions, and so CFI, with its parent's side. */
bool thread_start_is_newborn(const struct stepping *stepping);

/* A program's entry, clone's call or a coroutine's base, in code without CFI. `symbol` may be NULL.
 */
bool thread_start_is_here(const struct stepping *stepping, const struct symbol *symbol);

/* Whether a caller with no pc is the program's entry code, which in musl on aarch64 jumps on with
 * the link register cleared. */
bool thread_start_is_process_entry(const struct stepping *stepping, const struct registers *caller);
