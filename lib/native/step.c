#include "native/step.h"

#include "machine/lookahead.h"
#include "native/cfi.h"
#include "native/symbols.h"

enum {
    MAX_PROLOGUE_INSTRUCTIONS = 12,
    MAX_ENTRY_SIZE = 64, /* Of _start, where no symbol says so. */
    MAX_CLONE_TAIL = 16, /* From the system call to the child's first instruction. */
};

struct stepping {
    struct native *native;
    const struct target *target;
    const struct arch *arch;
    struct library *library; /* NULL outside every module. */
    const struct registers *frame;
    bool interrupted;
    uint64_t address; /* Inside the instruction that runs. */
    struct unwind_step *out;
};

static bool is_code(const struct target *target, uint64_t address)
{
    const struct mapping *mapping = mappings_find(&target->mappings, address);
    return (mapping && mapping->executable) || target_module_at(target, address);
}

static bool found(const struct stepping *stepping, struct registers caller, enum frame_trust trust)
{
    const struct target *target = stepping->target;
    const uint64_t signature = target->threads.count ? target->threads.items[0].signature_mask : 0;
    if (!is_code(target, (caller.pc & ~signature) - 1))
        return false;
    *stepping->out =
        (struct unwind_step){.result = UNWIND_CALLER, .caller = caller, .trust = trust};
    return true;
}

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

/* As at a function's first instruction. */
static bool leave_before_prologue(const struct stepping *stepping, struct registers registers)
{
    const struct arch *arch = stepping->arch;
    if (arch->has_link_register) {
        registers.pc = registers.values[arch->link_register];
    } else {
        registers.pc = memory_word_or_zero(&stepping->target->memory, registers.values[arch->sp]);
        registers.values[arch->sp] += arch->word_size;
    }
    return found(stepping, registers, TRUST_FRAME_POINTER);
}

static struct range stack_of(const struct stepping *stepping)
{
    const uint64_t sp = stepping->frame->values[stepping->arch->sp];
    const struct mapping *mapping = mappings_find(&stepping->target->mappings, sp);
    return mapping ? (struct range){mapping->start, mapping->end} : (struct range){0};
}

static bool leave_by_frame_pointer(const struct stepping *stepping)
{
    const struct arch *arch = stepping->arch;
    const struct memory *memory = &stepping->target->memory;
    const uint64_t fp = stepping->frame->values[arch->fp];
    struct registers caller = {0};
    uint64_t caller_fp;
    if (fp < stepping->frame->values[arch->sp] || fp % arch->word_size ||
        !range_contains(stack_of(stepping), fp) || !memory_word(memory, fp, &caller_fp) ||
        !memory_word(memory, fp + arch->word_size, &caller.pc))
        return false;
    registers_set(&caller, arch->fp, caller_fp);
    registers_set(&caller, arch->sp, fp + 2 * arch->word_size);
    return found(stepping, caller, TRUST_FRAME_POINTER);
}

static bool accept_return(void *context, const struct lookahead_exit *exit)
{
    struct registers caller = exit->registers;
    caller.pc = exit->target;
    if (exit->flow == FLOW_JUMP && exit->target)
        return leave_before_prologue(context, caller);
    return exit->flow == FLOW_RETURN && found(context, caller, TRUST_FRAME_POINTER);
}

static bool leave_by_reading_code(const struct stepping *stepping, struct range code)
{
    const struct lookahead lookahead = {.arch = stepping->arch,
                                        .memory = &stepping->target->memory,
                                        .code = code,
                                        .stack = stack_of(stepping),
                                        .accept = accept_return,
                                        .context = (void *)stepping};
    return lookahead_search(&lookahead, stepping->frame);
}

/* Whether the function has pointed fp at its frame by the time that it reaches the pc. */
static bool has_set_frame_pointer(const struct stepping *stepping, uint64_t pc)
{
    for (size_t i = 0; i < MAX_PROLOGUE_INSTRUCTIONS && pc < stepping->frame->pc; i++) {
        struct instruction instruction;
        instruction_read(stepping->arch, &stepping->target->memory, pc, &instruction);
        const struct effect *effect = &instruction.effects[0];
        if (instruction.effect_count == 1 && effect->kind == EFFECT_ADD &&
            effect->reg == stepping->arch->fp && effect->base == stepping->arch->sp)
            return stepping->arch->has_link_register || effect->number == 0;
        pc += instruction.size;
    }
    return false;
}

/* glibc ends the CFI of clone at the system call, from which the new thread returns with 0. */
static bool is_new_thread(const struct stepping *stepping)
{
    if (!stepping->interrupted || stepping->frame->values[0] != 0)
        return false;
    for (uint64_t i = 0; i < MAX_CLONE_TAIL; i++)
        if (cfi_rule_at(stepping->library, stepping->address + i)->is_outermost)
            return true;
    return false;
}

static bool is_entry_without_cfi(const struct stepping *stepping, const struct symbol *symbol)
{
    const uint64_t entry = target_auxv(stepping->target, AT_ENTRY);
    if (symbol ? symbol->start == entry : stepping->address - entry < MAX_ENTRY_SIZE)
        return true;
    /* By convention, the first frame of a thread has a zero frame pointer. */
    const bool has_zero_fp = registers_has(stepping->frame, stepping->arch->fp) &&
                             stepping->frame->values[stepping->arch->fp] == 0;
    return symbol && has_zero_fp && !stepping->interrupted &&
           (strcmp(symbol->name, "__clone") == 0 || strcmp(symbol->name, "clone") == 0);
}

static bool leave_without_cfi(const struct stepping *stepping)
{
    const struct module *module = stepping->library->module;
    struct symbol symbol;
    const bool is_named = symbols_find(stepping->library, stepping->address, &symbol);
    if (is_entry_without_cfi(stepping, is_named ? &symbol : NULL) || is_new_thread(stepping)) {
        stepping->out->result = UNWIND_END;
        return true;
    }
    /* Without its image, a module may well have CFI and no frame pointers. */
    if (!cfi_open(stepping->library))
        return false;
    const bool is_bounded = is_named && symbol.size;
    const struct range code = is_bounded ? (struct range){symbol.start, symbol.start + symbol.size}
                                         : (struct range){module->start, module->end};
    /* After a call that does not return, the code is another function's. */
    if ((stepping->interrupted || is_named) && leave_by_reading_code(stepping, code))
        return true;
    return (is_named ? has_set_frame_pointer(stepping, symbol.start) : !stepping->interrupted) &&
           leave_by_frame_pointer(stepping);
}

static const char *step(const struct stepping *stepping)
{
    static const struct cfi_rule NO_RULE = {0};
    struct library *library = stepping->library;
    struct arena *arena = &stepping->native->arena;
    const struct cfi_rule *rule = library ? cfi_rule_at(library, stepping->address) : &NO_RULE;
    if (leave_signal_frame(stepping, rule))
        return NULL;
    if (!library) {
        /* A call through a wild pointer faults before its target does anything. */
        if (stepping->interrupted && !is_code(stepping->target, stepping->address) &&
            leave_before_prologue(stepping, *stepping->frame))
            return NULL;
        return "its code is in no module, and nothing says how to unwind it";
    }
    if (!rule->found)
        return leave_without_cfi(stepping)
                   ? NULL
                   : arena_printf(arena, "there is no unwind data for this code in %s",
                                  lbasename(library->module->path));
    if (rule->is_outermost) {
        stepping->out->result = UNWIND_END;
        return NULL;
    }
    struct registers caller;
    if (!cfi_step(library, stepping->address, stepping->frame, &caller))
        return "its return address is not in the core, or has been overwritten";
    return found(stepping, caller, TRUST_CFI)
               ? NULL
               : "its return address is not code: the stack is damaged";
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
        *out = (struct unwind_step){.result = UNWIND_LOST, .reason = reason};
}
