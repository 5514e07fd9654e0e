/* One step under way, and the checks that every way of finding a caller shares. */
#pragma once

#include "native/library.h"

struct stepping {
    struct native *native;
    const struct target *target;
    const struct arch *arch;
    struct library *library; /* NULL outside every module. */
    const struct registers *frame;
    bool interrupted;
    uint64_t address; /* Inside the instruction that runs. */
    struct unwind_step *out;
};

bool stepping_is_code(const struct stepping *stepping, uint64_t address);
/* Makes that the result, if its pc is code. */
bool stepping_accept(const struct stepping *stepping, struct registers caller,
                     enum frame_trust trust);
/* The same for a caller that was inferred: its pc must also follow a call. */
bool stepping_accept_inferred(const struct stepping *stepping, struct registers caller,
                              enum frame_trust trust);
/* The caller of a function that has these registers at its first instruction. */
struct registers stepping_undo_call(const struct stepping *stepping, struct registers registers);
/* Whether the instruction before `pc` is i386's call to a stub that only fetches the pc. It can
 * come before a prologue, and it returns. */
bool stepping_follows_pc_fetch(const struct stepping *stepping, uint64_t pc);
/* The bits to clear in a return address. */
uint64_t stepping_signature_mask(const struct stepping *stepping);
