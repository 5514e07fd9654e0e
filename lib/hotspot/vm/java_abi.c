#include "hotspot/vm/java_abi.h"

static const struct java_abi ABIS[] = {
    [ARCH_X86_64] = {.bcp_slot = -8,
                     .bcp_slot_without_mirror = -7,
                     .call_wrapper_slot = -6,
                     .bcp_register = 13,
                     .sender_sp_register = 13,
                     .exception_pc_register = 1 /* rdx */,
                     .fp_number = 10},
    [ARCH_AARCH64] = {.bcp_slot = -9,
                      .bcp_slot_without_mirror = -7,
                      .call_wrapper_slot = -8,
                      .bcp_register = 22,
                      .sender_sp_register = NO_REGISTER,
                      .exception_pc_register = 3,
                      .fp_number = 58},
    [ARCH_I386] = {.bcp_slot = -8,
                   .bcp_slot_without_mirror = -7,
                   .call_wrapper_slot = 2,
                   .bcp_register = 6 /* esi */,
                   .sender_sp_register = 6,
                   .exception_pc_register = 2 /* edx */,
                   .fp_number = 5},
};

const struct java_abi *java_abi_find(const struct arch *arch)
{
    return &ABIS[arch->id];
}

/* On aarch64 it moved from x13 to x19. The call stub copies sp there just before it calls. */
uint8_t java_abi_sender_sp_register(const struct arch *arch, const struct memory *memory,
                                    uint64_t call_stub_return)
{
    enum { TWO_INSTRUCTIONS = 8 };
    if (java_abi_find(arch)->sender_sp_register != NO_REGISTER)
        return java_abi_find(arch)->sender_sp_register;
    struct instruction copy;
    instruction_read(arch, memory, call_stub_return - TWO_INSTRUCTIONS, &copy);
    const struct effect *effect = &copy.effects[0];
    return copy.effect_count == 1 && effect->kind == EFFECT_ADD && effect->base == arch->sp
               ? effect->reg
               : NO_REGISTER;
}
