/* libdwfl as an engine for one step by call frame information. Its own loop cannot resume below
 * Java frames, guesses where there is no CFI, and ends a cut stack as it ends a whole one. */
#pragma once

#include "native/dw/cfi_records.h"
#include "native/module.h"

struct cfi_rule {
    bool found;
    bool is_signal_frame;
    bool is_outermost; /* The return address is declared undefined. */
    bool keeps_rbx;    /* It has no rule for it, which libdwfl takes to mean that it is lost. */
    uint64_t function_start; /* In the target, by the FDE. */
    struct cfi_function function;
    uint64_t effort; /* Of one step. */
};

/* The state of all modules' CFI, which `struct native` holds. */
struct cfi *cfi_open(size_t module_count);
/* Frees it, and all rules. */
void cfi_close(struct cfi *cfi);

/* For the instruction at `address`, from the module or else its debug file. Cached. */
const struct cfi_rule *cfi_rule_at(struct native_module *module, uint64_t address);

/* Applies a rule that was found. False if a register or a stack word that it needs is missing. */
bool cfi_step(struct native_module *module, uint64_t address, const struct registers *frame,
              struct registers *caller);
