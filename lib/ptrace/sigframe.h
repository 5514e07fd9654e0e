/* The x86-64 signal frame that rt_sigreturn turns back into a thread's state. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

#include <sys/user.h>

struct sigframe_state {
    struct user_regs_struct registers;
    struct span xstate; /* NT_X86_XSTATE. */
    uint64_t signal_mask;
};

/* Builds a frame that ends at or below `top`, and returns its address. Its first word is
 * `return_address`. 0 if the state cannot be expressed. */
uint64_t sigframe_build(const struct sigframe_state *state, uint64_t return_address, uint64_t top,
                        byte_buffer *out);
