#include "native/step.h"

#include "native/cfi.h"
#include "native/no_cfi.h"
#include "native/symbols.h"
#include "native/thread_start.h"

static bool leave_signal_frame(const struct stepping *stepping, const struct cfi_rule *rule)
{
    const struct memory *memory = &stepping->target->memory;
    struct signal_frame signal;
    const bool may_be_trampoline =
        !rule->found || rule->is_signal_frame || stepping->library->module->path[0] == '[';
    if (!may_be_trampoline)
        return false;
    if (!arch_read_signal_frame(stepping->arch, memory, stepping->frame, &signal)) {
        signal = (struct signal_frame){0};
        if (!rule->is_signal_frame ||
            !cfi_step(stepping->library, stepping->address, stepping->frame, &signal.interrupted))
            return false;
        /* The trampoline's code need not be in the core; CFI has vouched for it. */
        struct signal_frame full;
        if (arch_read_signal_context(stepping->arch, memory, stepping->frame, &full) &&
            full.interrupted.pc == signal.interrupted.pc)
            signal = full;
    }
    *stepping->out = (struct unwind_step){.result = UNWIND_CALLER,
                                          .caller = signal.interrupted,
                                          .trust = TRUST_CFI,
                                          .signal_frame = true,
                                          .signal = signal.signal,
                                          .code = signal.code,
                                          .fault_address = signal.fault_address};
    return true;
}

/* Each of these returns why the caller is lost, or NULL. */
static const char *end_stack(const struct stepping *stepping)
{
    stepping->out->result = UNWIND_END;
    return NULL;
}

/* A call through a wild pointer faults before its target does anything. So does a return to an
 * overwritten address, which it leaves just below sp; but there a zero is too common to tell. */
static const char *leave_wild_pc(const struct stepping *stepping)
{
    const struct arch *arch = stepping->arch;
    const struct registers *frame = stepping->frame;
    const uint64_t popped = arch->has_link_register
                                ? frame->values[arch->link_register]
                                : memory_word_or_zero(&stepping->target->memory,
                                                      frame->values[arch->sp] - arch->word_size);
    return (!frame->pc || popped != frame->pc) &&
                   stepping_accept_inferred(stepping, stepping_undo_call(stepping, *frame),
                                            TRUST_FRAME_POINTER)
               ? NULL
               : "its pc is not code, and no call led there: the stack is damaged";
}

static const char *leave_without_cfi(const struct stepping *stepping)
{
    struct library *library = stepping->library;
    struct symbol found;
    const struct symbol *symbol = symbols_find(library, stepping->address, &found) ? &found : NULL;
    if (thread_start_is_here(stepping, symbol))
        return end_stack(stepping);
    struct stepping resumed = *stepping;
    resumed.interrupted |= stepping_follows_pc_fetch(stepping, stepping->frame->pc);
    if (no_cfi_step(&resumed, symbol))
        return NULL;
    return arena_printf(&stepping->native->arena,
                        library_best_image(library)
                            ? "there is no unwind data for this code in %s"
                            : "%s is neither in the core nor on this machine",
                        lbasename(library->module->path));
}

/* Go's runtime loads sp from a goroutine in these functions (runtime/asm_*.s and sys_linux_*.s).
 * Its linker writes CFI for them as if it did not, which leads to a stale return address. */
static bool leave_go_stack(const struct stepping *stepping, const char **reason)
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
    if (!symbols_find(stepping->library, stepping->address, &symbol) ||
        !starts_with(symbol.name, "runtime."))
        return false;
    const char *name = symbol.name + strlen("runtime.");
    const size_t length = strcspn(name, "."); /* Up to ".abi0" */
    for (size_t i = 0; i < ARRAY_SIZE(NAMES); i++) {
        if (strncmp(name, NAMES[i], length) != 0 || NAMES[i][length] ||
            (name[length] && strcmp(name + length, ".abi0") != 0))
            continue;
        *reason = i < BASES && !stepping->interrupted
                      ? end_stack(stepping)
                      : "Go switches stacks here, and its other stack is not followed";
        return true;
    }
    return false;
}

static const char *step(const struct stepping *stepping)
{
    static const struct cfi_rule NO_RULE = {0};
    struct library *library = stepping->library;
    const struct cfi_rule *rule = library ? cfi_rule_at(library, stepping->address) : &NO_RULE;
    if (leave_signal_frame(stepping, rule))
        return NULL;
    if (!rule->found && stepping->interrupted && !stepping_is_code(stepping, stepping->address))
        return leave_wild_pc(stepping);
    if (!library)
        return "its code is in no module, and nothing says how to unwind it";
    if (rule->is_outermost || thread_start_is_newborn(stepping))
        return end_stack(stepping);
    const char *reason;
    if (leave_go_stack(stepping, &reason))
        return reason;
    if (!rule->found)
        return leave_without_cfi(stepping);
    struct registers caller;
    if (!cfi_step(library, stepping->address, stepping->frame, &caller))
        return "its return address is zero, as at the base of a coroutine, or is not in the core";
    if (stepping_accept(stepping, caller, TRUST_CFI))
        return NULL;
    stepping->out->returns_to_data = true;
    return "its return address is not code; this may be the base of a coroutine's stack";
}

void native_step(void *native, const struct registers *frame, bool interrupted,
                 struct unwind_step *out)
{
    const struct target *target = ((struct native *)native)->target;
    const uint64_t address = frame->pc - !interrupted;
    const struct stepping stepping = {
        native, target,      target->arch, library_at(native, address),
        frame,  interrupted, address,      out};
    *out = (struct unwind_step){.result = UNWIND_LOST};
    const char *reason = step(&stepping);
    if (reason)
        *out = (struct unwind_step){
            .result = UNWIND_LOST, .reason = reason, .returns_to_data = out->returns_to_data};
}
