#include "hotspot/cpu.h"

static const struct cpu CPUS[] = {
    [ARCH_X86_64] = {.bcp_slot = -8,
                     .bcp_slot_without_mirror = -7,
                     .call_wrapper_slot = -6,
                     .bcp_register = 13,
                     .sender_sp_registers = {13, NO_REGISTER},
                     .exception_pc_register = 1 /* rdx */},
    [ARCH_AARCH64] = {.bcp_slot = -9,
                      .bcp_slot_without_mirror = -7,
                      .call_wrapper_slot = -8,
                      .bcp_register = 22,
                      .sender_sp_registers = {19, 13},
                      .exception_pc_register = 3},
    [ARCH_I386] = {.bcp_slot = -8,
                   .bcp_slot_without_mirror = -7,
                   .call_wrapper_slot = 2,
                   .bcp_register = 6 /* esi */,
                   .sender_sp_registers = {6, NO_REGISTER},
                   .exception_pc_register = 2 /* edx */},
};

const struct cpu *cpu_find(const struct arch *arch)
{
    return &CPUS[arch->id];
}
