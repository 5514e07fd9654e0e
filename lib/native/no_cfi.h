/* The caller of code that has no CFI, from reading that code. */
#pragma once

#include "native/stepping.h"

/* Finds it, or that there is none. `symbol` is the function's, or NULL. */
bool no_cfi_step(const struct stepping *stepping, const struct symbol *symbol);
