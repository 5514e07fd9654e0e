/* A module's function names, from the best source that there is. */
#pragma once

#include "native/library.h"

/* `address` and the symbol's start are addresses in the target. */
bool symbols_find(struct library *library, uint64_t address, struct symbol *out);

/* For --explain. */
void symbols_explain(const struct library *library, struct arena *arena, struct report_module *out);
