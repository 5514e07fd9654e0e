/* The caller of code that has no CFI, from reading that code. */
#pragma once

#include "native/stepping.h"

/* `symbol` is the function's, or NULL. */
bool no_cfi_step(const struct stepping *stepping, const struct symbol *symbol);
