/* Copies of the command line and the environment that earlier calls left on a live stack. Even a
 * plain JVM has some: the dynamic linker saves the vector registers there, with whatever the last
 * string function loaded. */
#pragma once

#include "base/memory.h"
#include "base/ranges.h"
#include "proc/proc.h"

/* Every run of a few characters in those strings, sorted. */
typedef VEC(uint64_t) phrase_list;

/* Fails if there is too little memory. */
bool echoes_learn(const struct proc *proc, phrase_list *out, struct error *error);

/* Adds the places in `stacks` that repeat a phrase, in bytes or in UTF-16, and normalizes `out`. */
void echoes_find(const phrase_list *phrases, const struct memory *memory, const range_set *stacks,
                 range_set *out);
