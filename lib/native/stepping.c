#include "native/stepping.h"

#include "machine/instruction.h"
#include "native/cfi.h"

bool stepping_is_code(const struct stepping *stepping, uint64_t address)
{
    const struct mapping *mapping = mappings_find(&stepping->target->mappings, address);
    if (mapping && mapping->executable)
        return true;
    /* Some cores list no mapping, or no permissions, for code that they leave out. */
    struct library *library = library_at(stepping->native, address);
    const struct elf_image *image = library ? library_best_image(library) : NULL;
    if (!image)
        return library && !(mapping && mapping->writable);
    const struct elf_segment *load = elf_file_load_at(&image->elf, address - library->module->bias);
    return load && load->flags & PF_X;
}

uint64_t stepping_signature_mask(const struct stepping *stepping)
{
    const thread_list *threads = &stepping->target->threads;
    return threads->count ? threads->items[0].signature_mask : 0;
}

bool stepping_accept(const struct stepping *stepping, struct registers caller,
                     enum frame_trust trust)
{
    if (!stepping_is_code(stepping, (caller.pc & ~stepping_signature_mask(stepping)) - 1))
        return false;
    *stepping->out =
        (struct unwind_step){.result = UNWIND_CALLER, .caller = caller, .trust = trust};
    return true;
}

static bool is_return_address(const struct stepping *stepping, uint64_t pc)
{
    struct library *library = library_at(stepping->native, pc - 1);
    return stepping_is_code(stepping, pc - 1) &&
           (instruction_may_follow_call(stepping->arch, &stepping->target->memory, pc) ||
            arch_is_signal_trampoline(stepping->arch, &stepping->target->memory, pc) ||
            (library && cfi_rule_at(library, pc - 1)->is_signal_frame));
}

bool stepping_accept_inferred(const struct stepping *stepping, struct registers caller,
                              enum frame_trust trust)
{
    return is_return_address(stepping, caller.pc & ~stepping_signature_mask(stepping)) &&
           stepping_accept(stepping, caller, trust);
}

struct registers stepping_undo_call(const struct stepping *stepping, struct registers registers)
{
    const struct arch *arch = stepping->arch;
    if (arch->has_link_register) {
        registers.pc = registers.values[arch->link_register];
    } else {
        registers.pc = memory_word_or_zero(&stepping->target->memory, registers.values[arch->sp]);
        registers.values[arch->sp] += arch->word_size;
    }
    return registers;
}

bool stepping_follows_pc_fetch(const struct stepping *stepping, uint64_t pc)
{
    /* mov (%esp), %any; ret */
    enum { CALL_SIZE = 5, ANY_REGISTER = 0x3800 };
    const uint64_t stub = 0xc324048b;
    const struct memory *memory = &stepping->target->memory;
    if (stepping->arch->id != ARCH_I386)
        return false;
    struct instruction call;
    instruction_read(stepping->arch, memory, pc - CALL_SIZE, &call);
    return call.flow == FLOW_CALL && call.size == CALL_SIZE &&
           (memory_uint_or_zero(memory, call.target, 4) | ANY_REGISTER) == (stub | ANY_REGISTER);
}
