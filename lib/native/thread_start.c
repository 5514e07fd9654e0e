#include "native/thread_start.h"

#include "machine/instruction.h"
#include "native/cfi.h"
#include "native/symbols.h"

enum {
    MAX_ENTRY_INSTRUCTIONS = 24,
    MAX_CLONE_TESTS = 16, /* Bytes from the system call to where parent and child part. */
    MAX_CLONE_TAIL = 32,  /* And to the end of the child's code. */
};

struct clone_code {
    uint8_t call[4], call_size;
    /* In musl: a test of the result, a branch past the child's code, and the end of the fp chain.
     */
    const char *child[2];
};

static const struct clone_code CLONE_CODE[] = {
    [ARCH_X86_64] = {{0x0f, 0x05}, 2, {"\x85\xc0\x75", "\x31\xed"}},
    [ARCH_I386] = {{0xcd, 0x80}, 2, {"\x85\xc0\x75", "\x31\xed"}},
    [ARCH_AARCH64] = {{0x01, 0x00, 0x00, 0xd4}, 4, {NULL}},
};

/* The address after a system call that ends `distance` bytes before the pc, or 0. */
static uint64_t system_call_at(const struct stepping *stepping, uint64_t distance)
{
    const struct clone_code *code = &CLONE_CODE[stepping->arch->id];
    const uint64_t after = stepping->frame->pc - distance;
    uint8_t bytes[sizeof code->call];
    return memory_read(&stepping->target->memory, after - code->call_size, bytes,
                       code->call_size) &&
                   memcmp(bytes, code->call, code->call_size) == 0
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

static bool is_in_musl_child(const struct stepping *stepping, uint64_t after_call)
{
    enum { TEST_SIZE = 3, CHILD = TEST_SIZE + 1, MAX_SETUP = 4 };
    const char *const *patterns = CLONE_CODE[stepping->arch->id].child;
    uint8_t bytes[CHILD + MAX_SETUP];
    if (!patterns[0] || !memory_read(&stepping->target->memory, after_call, bytes, sizeof bytes) ||
        memcmp(bytes, patterns[0], TEST_SIZE) != 0 ||
        !memmem(bytes + CHILD, MAX_SETUP, patterns[1], strlen(patterns[1])))
        return false;
    const uint64_t offset = stepping->address - after_call;
    return offset < CHILD ? has_zero_result(stepping) : offset - CHILD < bytes[TEST_SIZE];
}

static bool is_in_clone(const struct stepping *stepping, const struct symbol *symbol)
{
    for (uint64_t distance = 0; distance < MAX_CLONE_TAIL; distance++) {
        const uint64_t after = system_call_at(stepping, distance);
        if (after && is_in_musl_child(stepping, after))
            return true;
    }
    /* Only the child makes a call. In musl, `clone` is another function, which calls this one. */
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
           is_in_clone(stepping, symbol) || is_context_start(stepping);
}
