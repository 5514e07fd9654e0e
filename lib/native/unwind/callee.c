#include "native/unwind/callee.h"

#include "instructions/instruction.h"
#include "native/dw/cfi.h"

uint64_t callee_signature_mask(const struct callee *callee)
{
    const thread_list *threads = &callee->target->threads;
    return threads->count ? threads->items[0].signature_mask : 0;
}

bool callee_accept_caller(const struct callee *callee, struct registers caller,
                          enum frame_trust trust)
{
    if (!native_is_code(callee->native, (caller.pc & ~callee_signature_mask(callee)) - 1))
        return false;
    *callee->out = (struct unwind_step){.result = UNWIND_CALLER, .caller = caller, .trust = trust};
    return true;
}

static bool is_return_address(const struct callee *callee, uint64_t pc)
{
    struct native_module *module = native_module_at(callee->native, pc - 1);
    return native_is_code(callee->native, pc - 1) &&
           (instruction_may_follow_call(callee->arch, &callee->target->memory, pc) ||
            arch_is_signal_trampoline(callee->arch, &callee->target->memory, pc) ||
            (module && cfi_rule_at(module, pc - 1)->is_signal_frame));
}

bool callee_accept_inferred_caller(const struct callee *callee, struct registers caller,
                                   enum frame_trust trust)
{
    return is_return_address(callee, caller.pc & ~callee_signature_mask(callee)) &&
           callee_accept_caller(callee, caller, trust);
}

struct registers callee_undo_call(const struct callee *callee, struct registers registers)
{
    const struct arch *arch = callee->arch;
    if (arch->has_link_register) {
        registers.pc = registers.values[arch->link_register];
    } else {
        registers.pc = memory_word_or_zero(&callee->target->memory, registers.values[arch->sp]);
        registers.values[arch->sp] += arch->word_size;
    }
    return registers;
}

bool callee_follows_pc_fetch(const struct callee *callee, uint64_t pc)
{
    /* mov (%esp), %any; ret */
    enum { CALL_SIZE = 5, ANY_REGISTER = 0x3800 };
    const uint64_t stub = 0xc324048b;
    const struct memory *memory = &callee->target->memory;
    if (callee->arch->id != ARCH_I386)
        return false;
    struct instruction call;
    instruction_read(callee->arch, memory, pc - CALL_SIZE, &call);
    return call.flow == FLOW_CALL && call.size == CALL_SIZE &&
           (memory_uint_or_zero(memory, call.target, 4) | ANY_REGISTER) == (stub | ANY_REGISTER);
}
