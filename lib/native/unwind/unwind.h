/* From a native frame to its caller. */
#pragma once

#include "native/module.h"
#include "native/symbols/symbols.h"

/* As `struct unwinder` describes it. */
void unwind_frame(void *native, const struct registers *frame, bool interrupted,
                  struct unwind_step *out);

/* The frame whose caller is sought, and the checks that every way of finding a caller shares. */
struct callee {
    struct native *native;
    const struct target *target;
    const struct arch *arch;
    struct native_module *module; /* NULL outside every module. */
    const struct registers *frame;
    bool interrupted;
    uint64_t address; /* Inside the instruction that runs. */
    struct unwind_step *out;
};

/* Makes that caller the result, if its pc is code. */
bool callee_accept_caller(const struct callee *callee, struct registers caller,
                          enum frame_trust trust);
/* The same for a caller that was inferred: its pc must also follow a call. */
bool callee_accept_inferred_caller(const struct callee *callee, struct registers caller,
                                   enum frame_trust trust);
/* The caller of a function that has these registers at its first instruction. */
struct registers callee_undo_call(const struct callee *callee, struct registers registers);
/* Whether the instruction before `pc` is i386's call to a stub that only fetches the pc. It can
 * come before a prologue, and it returns. */
bool callee_follows_pc_fetch(const struct callee *callee, uint64_t pc);
/* The bits to clear in a return address. */
uint64_t callee_signature_mask(const struct callee *callee);

/* Finds the caller of code that has no CFI by reading that code. Sets the result to the caller, or
 * to the end of the stack. False if neither can be told. `symbol` is the function's, or NULL. */
bool follow_code_to_caller(const struct callee *callee, const struct symbol *symbol);
