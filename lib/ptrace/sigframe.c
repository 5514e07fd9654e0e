#ifdef __x86_64__
#include "ptrace/sigframe.h"

#include "proc/xsave.h"

#include <signal.h>

enum {
    XSAVE_ALIGNMENT = 64,
    FEATURES_IN_USE_AT = 512,
    AMX_TILES = 18,     /* In a thread's frames only after it has asked for them. */
    CONTEXT_FLAGS = 7,  /* UC_FP_XSTATE, UC_SIGCONTEXT_SS and UC_STRICT_RESTORE_SS. */
    KEEP_ALT_STACK = 3, /* Not a valid mode, so the kernel changes nothing. */
};

struct frame {
    uint64_t return_address;
    uint64_t flags, link;
    stack_t alternate_stack;
    struct sigcontext context;
    uint64_t signal_mask;
    siginfo_t unused;
};

static struct sigcontext to_context(const struct user_regs_struct *from, uint64_t xsave_address)
{
#define SAME(name) .name = from->name
    return (struct sigcontext){
        SAME(r8),
        SAME(r9),
        SAME(r10),
        SAME(r11),
        SAME(r12),
        SAME(r13),
        SAME(r14),
        SAME(r15),
        SAME(rdi),
        SAME(rsi),
        SAME(rbp),
        SAME(rbx),
        SAME(rdx),
        SAME(rax),
        SAME(rcx),
        SAME(rsp),
        SAME(rip),
        SAME(eflags),
        .cs = (uint16_t)from->cs,
        .__pad0 = (uint16_t)from->ss,
        .__fpstate_word = xsave_address,
    };
#undef SAME
}

uint64_t sigframe_build(const struct sigframe_state *state, uint64_t return_address, uint64_t top,
                        byte_buffer *out)
{
    const uint64_t features =
        span_uint(state->xstate, XSAVE_SOFTWARE_BYTES_AT, 8) & ~(UINT64_C(1) << AMX_TILES);
    const uint32_t size = xsave_size(features), end_mark = FP_XSTATE_MAGIC2;
    if (size > state->xstate.size || span_uint(state->xstate, FEATURES_IN_USE_AT, 8) & ~features)
        return 0;
    const uint64_t xsave_address = align_down(top - size - sizeof end_mark, XSAVE_ALIGNMENT);
    const struct frame frame = {.return_address = return_address,
                                .flags = CONTEXT_FLAGS,
                                .alternate_stack.ss_flags = KEEP_ALT_STACK,
                                .context = to_context(&state->registers, xsave_address),
                                .signal_mask = state->signal_mask};
    const struct _fpx_sw_bytes header = {.magic1 = FP_XSTATE_MAGIC1,
                                         .extended_size = size + (uint32_t)sizeof end_mark,
                                         .xstate_bv = features,
                                         .xstate_size = size};
    byte_buffer_append(out, &frame, sizeof frame);
    byte_buffer_append(out, state->xstate.data, size);
    memcpy(out->items + sizeof frame + XSAVE_SOFTWARE_BYTES_AT, &header, sizeof header);
    byte_buffer_append(out, &end_mark, sizeof end_mark);
    return xsave_address - sizeof frame;
}
#endif
