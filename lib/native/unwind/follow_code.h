/* The caller of code that has no CFI, from reading that code. */
#pragma once

#include "native/symbols/symbols.h"
#include "native/unwind/callee.h"

/* Sets the result to the caller, or to the end of the stack. False if neither can be told.
 * `symbol` is the function's, or NULL. */
bool follow_code_to_caller(const struct callee *callee, const struct symbol *symbol);
