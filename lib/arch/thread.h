/* One thread as the kernel knows it, live or in a core. */
#pragma once

#include "arch/registers.h"
#include "base/cursor.h"
#include "base/vec.h"

/* A register set as PTRACE_GETREGSET returns it; `type` is also its note type. */
struct regset {
    uint32_t type;
    struct span bytes;
};

enum { MAX_EXTRA_REGSETS = 4 };

struct thread {
    int32_t tid;      /* As the process itself sees it, where that is known; what notes hold. */
    int32_t host_tid; /* As the capturing tool saw it; 0 if unknown. */
    const char *name; /* The kernel's; NULL if unknown. */
    const char *const *kernel_frames; /* Innermost first; of the sleep that the registers show. */
    size_t kernel_frame_count;
    int32_t signal; /* The signal that it was taking, or 0. */
    /* A stop would have disturbed its system call, so only its pc, its sp, the call's arguments and
     * perhaps its frame pointer are known. The other registers are 0 in `general`. */
    bool left_asleep;
    bool ran_in_pause; /* It was left asleep, and its call may have ended during the pause. */

    const char *no_registers; /* Why all that follows is unset; NULL if it is set. */
    struct span general;      /* The `pr_reg` of NT_PRSTATUS. */
    struct regset extra[MAX_EXTRA_REGSETS];
    size_t extra_count;

    /* Derived from the register sets by `arch_decode_thread`. */
    struct registers registers;
    uint64_t thread_pointer; /* The TLS base; 0 if unknown. */
    uint64_t signature_mask; /* Bits to clear in a return address (pointer authentication). */
    uint64_t futex_address;  /* The word that it sleeps on in FUTEX_WAIT or LOCK_PI, or 0. */
    bool futex_timed;        /* That wait has a timeout. */
};

typedef VEC(struct thread) thread_list;

/* Empty if the thread has no set of that type. */
struct span thread_regset(const struct thread *thread, uint32_t type);
/* Whether a register set holds vector or floating-point registers, where copied data lingers. */
bool regset_is_vector(uint32_t type);
