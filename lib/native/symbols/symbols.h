/* A module's function names, from the best source that there is. */
#pragma once

#include "native/module.h"

struct symbol {
    const char *name; /* Mangled. It lives as long as the unwinder. */
    uint64_t start, size;
};

/* The function that holds the address; both are in the target. False if it has no name. */
bool symbols_find(struct native_module *module, uint64_t address, struct symbol *out);
/* Says where the module's names came from, and how to get more, if any were sought. */
void symbols_explain(const struct native_module *module, struct arena *arena,
                     struct module_summary *out);
/* Frees the module's tables. */
void symbols_close(struct native_module *module);
