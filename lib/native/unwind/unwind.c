/* `find_caller`, at the end, has the ways to leave a frame in the order in which they are tried. */
#include "native/unwind/unwind.h"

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

enum {
    MAX_ENTRY_INSTRUCTIONS = 24,
    MAX_CLONE_TESTS = 16, /* Bytes from the system call to where parent and child part. */
    MAX_CLONE_TAIL = 32,  /* And to the end of the child's code. */
};

/* The address after a system call that ends `distance` bytes before the pc, or 0. */
static uint64_t system_call_at(const struct callee *callee, uint64_t distance)
{
    const struct span call = instruction_system_call(callee->arch);
    const uint64_t after = callee->frame->pc - distance;
    return memory_uint_or_zero(&callee->target->memory, after - call.size, call.size) ==
                   span_uint(call, 0, call.size)
               ? after
               : 0;
}

static bool has_zero_result(const struct callee *callee)
{
    return callee->interrupted && registers_has(callee->frame, 0) && callee->frame->values[0] == 0;
}

/* Whether a branch just ahead goes to code that CFI calls outermost. */
static bool leads_to_outermost(const struct callee *callee)
{
    uint64_t pc = callee->frame->pc;
    while (pc - callee->frame->pc < MAX_CLONE_TESTS) {
        struct instruction instruction;
        instruction_read(callee->arch, &callee->target->memory, pc, &instruction);
        if (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_BRANCH)
            return false;
        pc += instruction.size;
        if (instruction.flow == FLOW_BRANCH && instruction.target - pc < MAX_CLONE_TAIL &&
            cfi_rule_at(callee->module, instruction.target)->is_outermost)
            return true;
    }
    return false;
}

/* The new thread's side of clone. It shares instructions, and so CFI, with its parent's side. */
static bool is_new_thread(const struct callee *callee)
{
    if (!has_zero_result(callee) || !leads_to_outermost(callee))
        return false;
    for (uint64_t distance = 0; distance < MAX_CLONE_TESTS; distance++)
        if (system_call_at(callee, distance))
            return true;
    return false;
}

/* A test of the result, a branch past the child's code, and the end of the fp chain. */
static bool is_in_x86_child(const struct callee *callee, struct span code, uint64_t offset)
{
    enum { TEST_SIZE = 3, CHILD = TEST_SIZE + 1 };
    if (memcmp(code.data, "\x85\xc0\x75", TEST_SIZE) != 0 ||
        !memmem(code.data + CHILD, code.size - CHILD, "\x31\xed", 2))
        return false;
    return offset < CHILD ? has_zero_result(callee) : offset - CHILD < code.data[TEST_SIZE];
}

/* The child branches over the parent's return, and runs straight to its own exit. */
static bool is_in_aarch64_child(const struct callee *callee, struct span code, uint64_t offset)
{
    enum { CHILD = 8, CHILD_SIZE = 16 };
    return span_uint(code, 0, CHILD) == 0xd65f03c0b4000040 && /* cbz x0, .+8; ret */
           (offset < CHILD ? has_zero_result(callee) : offset - CHILD < CHILD_SIZE);
}

/* glibc's has CFI. musl's has none, and in a stripped library no name either. */
static bool is_in_musl_clone(const struct callee *callee)
{
    for (uint64_t distance = 0; distance < MAX_CLONE_TAIL; distance++) {
        const uint64_t after = system_call_at(callee, distance);
        uint8_t code[8];
        if (after && memory_read(&callee->target->memory, after, code, sizeof code) &&
            (callee->arch->has_link_register ? is_in_aarch64_child : is_in_x86_child)(
                callee, (struct span){code, sizeof code}, callee->address - after))
            return true;
    }
    return false;
}

/* Only the child makes a call. musl's `clone` is another function, which calls this one. */
static bool is_named_clone(const struct callee *callee, const struct symbol *symbol)
{
    return symbol && !callee->interrupted && registers_has(callee->frame, callee->arch->fp) &&
           (callee->arch->has_link_register || !callee->frame->values[callee->arch->fp]) &&
           strcmp(symbol->name, "__clone") == 0;
}

/* Entry code runs straight to a call that never returns; the loader's makes two and jumps on. */
static bool is_in_entry_code(const struct callee *callee, uint64_t pc, bool is_loader)
{
    for (size_t i = 0; i < MAX_ENTRY_INSTRUCTIONS; i++) {
        struct instruction instruction;
        instruction_read(callee->arch, &callee->target->memory, pc, &instruction);
        if (callee->address - pc < instruction.size)
            return true;
        pc += instruction.size;
        if (instruction.flow != FLOW_NEXT && !(is_loader && instruction.flow == FLOW_CALL) &&
            !callee_follows_pc_fetch(callee, pc))
            return false;
    }
    return false;
}

/* glibc's makecontext plants a return address whose code first drops the arguments. */
static bool is_context_start(const struct callee *callee)
{
    static const uint32_t FIRST_INSTRUCTION[] = {[ARCH_X86_64] = 0xdc8948, [ARCH_I386] = 0x9c248d};
    const uint64_t pc = callee->frame->pc;
    struct symbol symbol;
    if (callee->interrupted || callee->arch->has_link_register)
        return false;
    if (symbols_find(callee->module, pc, &symbol) && strcmp(symbol.name, "__start_context") == 0)
        return symbol.start == pc;
    return starts_with(lbasename(callee->module->mapped->path), "libc.so") &&
           memory_uint_or_zero(&callee->target->memory, pc, 3) ==
               FIRST_INSTRUCTION[callee->arch->id];
}

/* A program's entry, clone's call or a coroutine's base, without CFI. `symbol` may be NULL. */
static bool is_outermost_code(const struct callee *callee, const struct symbol *symbol)
{
    const struct module *mapped = callee->module->mapped;
    const struct elf_image *image = native_module_best_image(callee->module);
    const bool is_loader =
        image && mapped->bias && mapped->bias == target_auxv(callee->target, AT_BASE);
    const uint64_t entry =
        is_loader ? mapped->bias + image->elf.header.entry : target_auxv(callee->target, AT_ENTRY);
    return (symbol && symbol->start == entry) ||
           (entry - mapped->start < mapped->end - mapped->start &&
            is_in_entry_code(callee, entry, is_loader)) ||
           is_in_musl_clone(callee) || is_named_clone(callee, symbol) || is_context_start(callee);
}

static bool leave_signal_frame(const struct callee *callee, const struct cfi_rule *rule)
{
    const struct memory *memory = &callee->target->memory;
    struct signal_frame signal;
    const bool may_be_trampoline =
        !rule->found || rule->is_signal_frame || callee->module->mapped->path[0] == '[';
    if (!may_be_trampoline)
        return false;
    if (!arch_read_signal_frame(callee->arch, memory, callee->frame, &signal)) {
        signal = (struct signal_frame){0};
        if (!rule->is_signal_frame ||
            !cfi_step(callee->module, callee->address, callee->frame, &signal.interrupted))
            return false;
        /* The trampoline's code need not be in the core; CFI has vouched for it. */
        struct signal_frame full;
        if (arch_read_signal_context(callee->arch, memory, callee->frame, &full) &&
            full.interrupted.pc == signal.interrupted.pc)
            signal = full;
    }
    *callee->out = (struct unwind_step){.result = UNWIND_CALLER,
                                        .caller = signal.interrupted,
                                        .trust = TRUST_CFI,
                                        .signal_frame = true,
                                        .signal = signal.signal,
                                        .code = signal.code,
                                        .fault_address = signal.fault_address};
    return true;
}

/* Each of these returns why the caller is lost, or NULL. */
static const char *end_stack(const struct callee *callee)
{
    callee->out->result = UNWIND_END;
    return NULL;
}

/* A call through a wild pointer faults before its target does anything. So does a return to an
 * overwritten address, which it leaves just below sp; but there a zero is too common to tell. */
static const char *leave_wild_pc(const struct callee *callee)
{
    const struct arch *arch = callee->arch;
    const struct registers *frame = callee->frame;
    const uint64_t popped = arch->has_link_register
                                ? frame->values[arch->link_register]
                                : memory_word_or_zero(&callee->target->memory,
                                                      frame->values[arch->sp] - arch->word_size);
    return (!frame->pc || popped != frame->pc) &&
                   callee_accept_inferred_caller(callee, callee_undo_call(callee, *frame),
                                                 TRUST_FRAME_POINTER)
               ? NULL
               : "its pc is not code, and no call led there: the stack is damaged";
}

static const char *leave_without_cfi(const struct callee *callee)
{
    struct native_module *module = callee->module;
    struct symbol found;
    const struct symbol *symbol = symbols_find(module, callee->address, &found) ? &found : NULL;
    if (is_outermost_code(callee, symbol))
        return end_stack(callee);
    struct callee resumed = *callee;
    resumed.interrupted |= callee_follows_pc_fetch(callee, callee->frame->pc);
    if (follow_code_to_caller(&resumed, symbol))
        return NULL;
    return arena_printf(&callee->native->arena,
                        native_module_best_image(module)
                            ? "there is no unwind data for this code in %s"
                            : "%s is neither in the core nor on this machine",
                        lbasename(module->mapped->path));
}

/* Go's runtime loads sp from a goroutine in these functions (runtime/asm_*.s and sys_linux_*.s).
 * Its linker writes CFI for them as if it did not, which leads to a stale return address. */
static bool leave_go_stack(const struct callee *callee, const char **reason)
{
    /* Nothing returns to the first few: a stack begins there. */
    enum { BASES = 4 };
    static const char *const NAMES[] = {
        "goexit",
        "mcall",
        "clone",
        "rt0_go",
        "morestack",
        "systemstack",
        "asmcgocall",
        "asmcgocall_no_g",
        "cgocallback",
        "nanotime1",
        "walltime",
        "vgetrandom1",
        "sigfwd",
        "callCgoSigaction",
        "callCgoMmap",
        "callCgoMunmap",
        "switchToCrashStack0",
    };
    struct symbol symbol;
    if (!symbols_find(callee->module, callee->address, &symbol) ||
        !starts_with(symbol.name, "runtime."))
        return false;
    const char *name = symbol.name + strlen("runtime.");
    const size_t length = strcspn(name, "."); /* Up to ".abi0" */
    for (size_t i = 0; i < ARRAY_SIZE(NAMES); i++) {
        if (strncmp(name, NAMES[i], length) != 0 || NAMES[i][length] ||
            (name[length] && strcmp(name + length, ".abi0") != 0))
            continue;
        *reason = i < BASES && !callee->interrupted
                      ? end_stack(callee)
                      : "Go switches stacks here, and its other stack is not followed";
        return true;
    }
    return false;
}

static const char *find_caller(const struct callee *callee)
{
    static const struct cfi_rule NO_RULE = {0};
    struct native_module *module = callee->module;
    const struct cfi_rule *rule = module ? cfi_rule_at(module, callee->address) : &NO_RULE;
    if (leave_signal_frame(callee, rule))
        return NULL;
    if (!rule->found && callee->interrupted && !native_is_code(callee->native, callee->address))
        return leave_wild_pc(callee);
    if (!module)
        return "its code is in no module, and nothing says how to unwind it";
    if (rule->is_outermost || is_new_thread(callee))
        return end_stack(callee);
    const char *reason;
    if (leave_go_stack(callee, &reason))
        return reason;
    if (!rule->found)
        return leave_without_cfi(callee);
    struct registers caller;
    if (!cfi_step(module, callee->address, callee->frame, &caller))
        return "its return address is zero, as at the base of a coroutine, or is not in the core";
    if (callee_accept_caller(callee, caller, TRUST_CFI))
        return NULL;
    callee->out->returns_to_data = true;
    return "its return address is not code; this may be the base of a coroutine's stack";
}

void unwind_frame(void *native, const struct registers *frame, bool interrupted,
                  struct unwind_step *out)
{
    const struct target *target = ((struct native *)native)->target;
    const uint64_t address = frame->pc - !interrupted;
    const struct callee callee = {
        native, target,      target->arch, native_module_at(native, address),
        frame,  interrupted, address,      out};
    *out = (struct unwind_step){.result = UNWIND_LOST};
    const char *reason = find_caller(&callee);
    if (reason)
        *out = (struct unwind_step){
            .result = UNWIND_LOST, .reason = reason, .returns_to_data = out->returns_to_data};
}
