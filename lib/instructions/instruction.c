#include "instructions/instruction.h"

void instruction_read(const struct arch *arch, const struct memory *memory, uint64_t pc,
                      struct instruction *out)
{
    uint8_t bytes[MAX_INSTRUCTION_SIZE];
    const struct span code = {bytes, memory->read(memory->source, pc, bytes, sizeof bytes)};
    *out = (struct instruction){.target_register = NO_REGISTER};
    if (arch->id == ARCH_AARCH64)
        decode_aarch64(code, pc, out);
    else
        decode_x86(code, pc, arch->word_size, out);
}

bool instruction_may_follow_call(const struct arch *arch, const struct memory *memory, uint64_t pc)
{
    const bool is_aarch64 = arch->id == ARCH_AARCH64;
    uint8_t last_byte;
    if (!memory_read(memory, pc - 1, &last_byte, 1))
        return true;
    for (uint64_t size = is_aarch64 ? 4 : 2; size <= (is_aarch64 ? 4 : 8); size++) {
        struct instruction call;
        instruction_read(arch, memory, pc - size, &call);
        if (call.flow == FLOW_CALL && call.size == size)
            return true;
    }
    return false;
}

struct span instruction_system_call(const struct arch *arch)
{
    static const uint8_t CODE[][4] = {[ARCH_X86_64] = {0x0f, 0x05},
                                      [ARCH_AARCH64] = {0x01, 0x00, 0x00, 0xd4},
                                      [ARCH_I386] = {0xcd, 0x80}};
    return (struct span){CODE[arch->id], arch->id == ARCH_AARCH64 ? 4 : 2};
}
