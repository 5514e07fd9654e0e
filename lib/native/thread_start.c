#include "native/thread_start.h"

#include "machine/instruction.h"
#include "native/cfi.h"
#include "native/symbols.h"

enum {
    MAX_ENTRY_INSTRUCTIONS = 24,
    MAX_CLONE_TESTS = 16, /* Bytes from the system call to where parent and child part. */
    MAX_CLONE_TAIL = 32,  /* And to the end of the child's code. */
};

/* The address after a system call that ends `distance` bytes before the pc, or 0. */
static uint64_t system_call_at(const struct stepping *stepping, uint64_t distance)
{
    const struct span call = instruction_system_call(stepping->arch);
    const uint64_t after = stepping->frame->pc - distance;
    return memory_uint_or_zero(&stepping->target->memory, after - call.size, call.size) ==
                   span_uint(call, 0, call.size)
               ? after
               : 0;
}

static bool has_zero_result(const struct stepping *stepping)
{
    return stepping->interrupted && registers_has(stepping->frame, 0) &&
           stepping->frame->values[0] == 0;
}

/* Whether a branch just ahead goes to code that CFI calls outermost. */
static bool leads_to_outermost(const struct stepping *stepping)
{
    uint64_t pc = stepping->frame->pc;
    while (pc - stepping->frame->pc < MAX_CLONE_TESTS) {
        struct instruction instruction;
        instruction_read(stepping->arch, &stepping->target->memory, pc, &instruction);
        if (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_BRANCH)
            return false;
        pc += instruction.size;
        if (instruction.flow == FLOW_BRANCH && instruction.target - pc < MAX_CLONE_TAIL &&
            cfi_rule_at(stepping->library, instruction.target)->is_outermost)
            return true;
    }
    return false;
}

bool thread_start_is_newborn(const struct stepping *stepping)
{
    if (!has_zero_result(stepping) || !leads_to_outermost(stepping))
        return false;
    for (uint64_t distance = 0; distance < MAX_CLONE_TESTS; distance++)
        if (system_call_at(stepping, distance))
            return true;
    return false;
}

/* A test of the result, a branch past the child's code, and the end of the fp chain. */
static bool is_in_x86_child(const struct stepping *stepping, struct span code, uint64_t offset)
{
    enum { TEST_SIZE = 3, CHILD = TEST_SIZE + 1 };
    if (memcmp(code.data, "\x85\xc0\x75", TEST_SIZE) != 0 ||
        !memmem(code.data + CHILD, code.size - CHILD, "\x31\xed", 2))
        return false;
    return offset < CHILD ? has_zero_result(stepping) : offset - CHILD < code.data[TEST_SIZE];
}

/* The child branches over the parent's return, and runs straight to its own exit. */
static bool is_in_aarch64_child(const struct stepping *stepping, struct span code, uint64_t offset)
{
    enum { CHILD = 8, CHILD_SIZE = 16 };
    return span_uint(code, 0, CHILD) == 0xd65f03c0b4000040 && /* cbz x0, .+8; ret */
           (offset < CHILD ? has_zero_result(stepping) : offset - CHILD < CHILD_SIZE);
}

/* glibc's has CFI. musl's has none, and in a stripped library no name either. */
static bool is_in_musl_clone(const struct stepping *stepping)
{
    for (uint64_t distance = 0; distance < MAX_CLONE_TAIL; distance++) {
        const uint64_t after = system_call_at(stepping, distance);
        uint8_t code[8];
        if (after && memory_read(&stepping->target->memory, after, code, sizeof code) &&
            (stepping->arch->has_link_register ? is_in_aarch64_child : is_in_x86_child)(
                stepping, (struct span){code, sizeof code}, stepping->address - after))
            return true;
    }
    return false;
}

/* Only the child makes a call. musl's `clone` is another function, which calls this one. */
static bool is_named_clone(const struct stepping *stepping, const struct symbol *symbol)
{
    return symbol && !stepping->interrupted && registers_has(stepping->frame, stepping->arch->fp) &&
           (stepping->arch->has_link_register || !stepping->frame->values[stepping->arch->fp]) &&
           strcmp(symbol->name, "__clone") == 0;
}

/* Entry code runs straight to a call that never returns; the loader's makes two and jumps on. */
static bool is_in_entry_code(const struct stepping *stepping, uint64_t pc, bool is_loader)
{
    for (size_t i = 0; i < MAX_ENTRY_INSTRUCTIONS; i++) {
        struct instruction instruction;
        instruction_read(stepping->arch, &stepping->target->memory, pc, &instruction);
        if (stepping->address - pc < instruction.size)
            return true;
        pc += instruction.size;
        if (instruction.flow != FLOW_NEXT && !(is_loader && instruction.flow == FLOW_CALL) &&
            !stepping_follows_pc_fetch(stepping, pc))
            return false;
    }
    return false;
}

/* glibc's makecontext plants a return address whose code first drops the arguments. */
static bool is_context_start(const struct stepping *stepping)
{
    static const uint32_t FIRST_INSTRUCTION[] = {[ARCH_X86_64] = 0xdc8948, [ARCH_I386] = 0x9c248d};
    const uint64_t pc = stepping->frame->pc;
    struct symbol symbol;
    if (stepping->interrupted || stepping->arch->has_link_register)
        return false;
    if (symbols_find(stepping->library, pc, &symbol) && strcmp(symbol.name, "__start_context") == 0)
        return symbol.start == pc;
    return starts_with(lbasename(stepping->library->module->path), "libc.so") &&
           memory_uint_or_zero(&stepping->target->memory, pc, 3) ==
               FIRST_INSTRUCTION[stepping->arch->id];
}

bool thread_start_is_here(const struct stepping *stepping, const struct symbol *symbol)
{
    const struct module *module = stepping->library->module;
    const struct elf_image *image = library_best_image(stepping->library);
    const bool is_loader =
        image && module->bias && module->bias == target_auxv(stepping->target, AT_BASE);
    const uint64_t entry = is_loader ? module->bias + image->elf.header.entry
                                     : target_auxv(stepping->target, AT_ENTRY);
    return (symbol && symbol->start == entry) ||
           (entry - module->start < module->end - module->start &&
            is_in_entry_code(stepping, entry, is_loader)) ||
           is_in_musl_clone(stepping) || is_named_clone(stepping, symbol) ||
           is_context_start(stepping);
}

bool thread_start_is_process_entry(const struct stepping *stepping, const struct registers *caller)
{
    const struct memory *memory = &stepping->target->memory;
    const uint64_t sp = caller->values[stepping->arch->sp], word = stepping->arch->word_size;
    const uint64_t random = target_auxv(stepping->target, AT_RANDOM);
    uint64_t count, last;
    /* The kernel leaves argc and argv at sp, the AT_RANDOM bytes above them, and then the strings.
     */
    return stepping->arch->has_link_register &&
           !(caller->pc & ~stepping_signature_mask(stepping)) && sp < random &&
           memory_word(memory, sp, &count) && count && count < (random - sp) / word - 1 &&
           memory_word(memory, sp + (count + 1) * word, &last) && !last &&
           memory_word_or_zero(memory, sp + word) > random;
}
