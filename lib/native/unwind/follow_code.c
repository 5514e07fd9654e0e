/* The caller of code that has no CFI, from reading that code. */
#include "native/unwind/unwind.h"

#include "instructions/lookahead.h"
#include "instructions/prologue.h"

enum {
    CALL_ALIGNMENT = 16,      /* Of sp at a call, on all three CPUs. */
    MAX_FUNCTION_SIZE = 8192, /* That the start of a function without a name is sought in. */
    MAX_STARTS = 64,
    MAX_LAYOUTS = 4,
    PLT_HEADER_INSTRUCTIONS = 3,
};

struct reading {
    const struct callee *callee;
    bool is_bounded;          /* The code is that of one function. */
    uint64_t highest_call_sp; /* Of the calls that were passed. */
    uint64_t plt_header;      /* 0 if there is none. */
};

struct layouts {
    size_t count;
    struct frame_layout items[];
};

static uint64_t sp_of(const struct callee *callee, const struct registers *registers)
{
    return registers->values[callee->arch->sp];
}

static bool read_forward(struct reading *reading, struct range code,
                         bool (*accept)(void *, const struct lookahead_exit *))
{
    const struct callee *callee = reading->callee;
    const struct target *target = callee->target;
    const struct mapping *stack = mappings_find(&target->mappings, sp_of(callee, callee->frame));
    return stack &&
           lookahead_search(&(struct lookahead){.arch = callee->arch,
                                                .memory = &target->memory,
                                                .code = code,
                                                .stack = {stack->start, stack->end},
                                                .signature_mask = callee_signature_mask(callee),
                                                .accept = accept,
                                                .context = reading},
                            callee->frame);
}

static bool accept_exit(void *context, const struct lookahead_exit *exit)
{
    struct reading *reading = context;
    const struct callee *callee = reading->callee;
    const struct arch *arch = callee->arch;
    if (exit->flow == FLOW_CALL) {
        reading->highest_call_sp = MAX(reading->highest_call_sp, sp_of(callee, &exit->registers));
        return false;
    }
    struct registers caller = exit->registers;
    caller.pc = exit->target;
    if (exit->flow == FLOW_JUMP) {
        caller = callee_undo_call(callee, exit->registers);
        /* A jump to the function's cold part leaves the frame in place. */
        if (!exit->target || sp_of(callee, &caller) % CALL_ALIGNMENT)
            return false;
    }
    /* Past a call that does not return lies another function, which leaves sp as it found it. */
    const uint64_t entry_sp =
        sp_of(callee, &caller) - (arch->has_link_register ? 0 : arch->word_size);
    return (reading->is_bounded || entry_sp > reading->highest_call_sp) &&
           callee_accept_inferred_caller(callee, caller, TRUST_FRAME_POINTER);
}

static bool accept_plt_exit(void *context, const struct lookahead_exit *exit)
{
    const struct reading *reading = context;
    const struct callee *callee = reading->callee;
    struct registers registers = exit->registers;
    /* For lazy binding, the first entry goes to the loader with two more words on the stack. */
    const uint64_t header_size = callee->arch->has_link_register ? 32 : 16;
    if (registers.pc - 1 - reading->plt_header < header_size)
        registers.values[callee->arch->sp] += 2 * (uint64_t)callee->arch->word_size;
    return exit->flow == FLOW_JUMP &&
           callee_accept_inferred_caller(callee, callee_undo_call(callee, registers),
                                         TRUST_FRAME_POINTER);
}

/* A static program's PLT has no header. */
static bool is_plt_header(const struct callee *callee, uint64_t pc)
{
    struct instruction instruction = {0};
    for (size_t i = 0; i < PLT_HEADER_INSTRUCTIONS && instruction.flow == FLOW_NEXT; i++) {
        instruction_read(callee->arch, &callee->target->memory, pc, &instruction);
        for (size_t j = 0; j < instruction.effect_count; j++)
            if (instruction.effects[j].kind == EFFECT_STORE)
                return true;
        pc += instruction.size;
    }
    return false;
}

static bool leave_plt(const struct callee *callee, struct range code)
{
    struct reading reading = {callee,
                              .plt_header = is_plt_header(callee, code.start) ? code.start : 0};
    return callee->interrupted && read_forward(&reading, code, accept_plt_exit);
}

/* The places before the pc that nothing need run into: after a return, a jump, a call or padding.
 */
static void find_possible_starts(const struct callee *callee, uint64_t low, address_list *out)
{
    bool may_start = true;
    for (uint64_t pc = low; pc <= callee->address;) {
        struct instruction instruction;
        instruction_read(callee->arch, &callee->target->memory, pc, &instruction);
        if (may_start && instruction.flow != FLOW_STOP)
            VEC_PUSH(out, pc);
        may_start = instruction.flow != FLOW_NEXT && instruction.flow != FLOW_BRANCH;
        pc += MAX(instruction.size, callee->arch->has_link_register ? 4 : 1);
    }
}

/* Nearest first. A start in the middle of a function gives a frame that is too small, and one in
 * the function before a frame that is too large; neither has the size that the ABI demands. */
static size_t guess_layouts(const struct callee *callee, struct range code,
                            struct frame_layout *out)
{
    const uint64_t reach = MIN(callee->address - code.start, MAX_FUNCTION_SIZE);
    AUTO_VEC address_list starts = {0};
    size_t count = 0;
    find_possible_starts(
        callee, reach < MAX_FUNCTION_SIZE ? code.start : align_up(callee->address - reach, 4),
        &starts);
    for (size_t i = 0; i < MIN(starts.count, MAX_STARTS) && count < MAX_LAYOUTS; i++) {
        code.start = starts.items[starts.count - 1 - i];
        struct frame_layout layout;
        if (!prologue_measure(callee->arch, &callee->target->memory, code, callee->frame->pc,
                              &layout))
            continue;
        /* Only an interrupted function can have no frame yet. */
        const bool is_possible = layout.offset || callee->interrupted;
        const bool is_repeat =
            count && layout.offset == out[count - 1].offset && !layout.has_frame_pointer;
        if (!is_possible || is_repeat)
            continue;
        out[count++] = layout;
        if (layout.has_frame_pointer)
            break;
    }
    return count;
}

static const struct layouts *layouts_of(const struct callee *callee, struct range code,
                                        bool has_start)
{
    struct addrmap *cache = &callee->native->layouts[callee->interrupted];
    struct layouts *layouts = addrmap_find(cache, callee->frame->pc);
    if (layouts)
        return layouts;
    struct frame_layout found[MAX_LAYOUTS];
    const size_t count = has_start ? prologue_measure(callee->arch, &callee->target->memory, code,
                                                      callee->frame->pc, found)
                                   : guess_layouts(callee, code, found);
    layouts = addrmap_add(cache, callee->frame->pc, sizeof *layouts + count * sizeof *found);
    layouts->count = count;
    memcpy(layouts->items, found, count * sizeof *found);
    return layouts;
}

/* Whether a caller with no pc is the program's entry code, which in musl on aarch64 jumps on with
 * the link register cleared. */
static bool is_process_entry(const struct callee *callee, const struct registers *caller)
{
    const struct memory *memory = &callee->target->memory;
    const uint64_t sp = caller->values[callee->arch->sp], word = callee->arch->word_size;
    const uint64_t random = target_auxv(callee->target, AT_RANDOM);
    uint64_t count, last;
    /* The kernel leaves argc and argv at sp, the AT_RANDOM bytes above them, and then the strings.
     */
    return callee->arch->has_link_register && !(caller->pc & ~callee_signature_mask(callee)) &&
           sp < random && memory_word(memory, sp, &count) && count &&
           count < (random - sp) / word - 1 &&
           memory_word(memory, sp + (count + 1) * word, &last) && !last &&
           memory_word_or_zero(memory, sp + word) > random;
}

static bool read_from_start(const struct callee *callee, struct range code, bool has_start)
{
    const struct layouts *layouts = layouts_of(callee, code, has_start);
    for (size_t i = 0; i < layouts->count; i++) {
        const struct frame_layout *layout = &layouts->items[i];
        const bool is_guess = !has_start && !layout->has_frame_pointer;
        struct registers caller;
        if ((!layout->reached && callee->interrupted) ||
            !prologue_undo(callee->arch, &callee->target->memory, layout, callee->frame, &caller))
            continue;
        caller = callee_undo_call(callee, caller);
        if (is_process_entry(callee, &caller)) {
            callee->out->result = UNWIND_END;
            return true;
        }
        if ((!is_guess || sp_of(callee, &caller) % CALL_ALIGNMENT == 0) &&
            callee_accept_inferred_caller(callee, caller,
                                          is_guess ? TRUST_SCAN : TRUST_FRAME_POINTER))
            return true;
    }
    return false;
}

bool follow_code_to_caller(const struct callee *callee, const struct symbol *symbol)
{
    const struct module *mapped = callee->module->mapped;
    const struct elf_section *section = native_module_code_section(callee->module, callee->address);
    /* The pc after a last call is the end of the code. */
    struct range code = {mapped->start, mapped->end + 1};
    if (section) {
        code.start = mapped->bias + section->address;
        code.end = code.start + section->size + 1;
        if (starts_with(section->name, ".plt") || starts_with(section->name, ".iplt"))
            return leave_plt(callee, code);
    }
    struct reading reading = {callee, symbol && symbol->size,
                              .highest_call_sp =
                                  callee->interrupted ? 0 : sp_of(callee, callee->frame)};
    struct range ahead = code;
    if (reading.is_bounded) {
        ahead = (struct range){symbol->start, symbol->start + symbol->size};
        code.end = ahead.end + 1;
    }
    if (symbol)
        code.start = symbol->start;
    /* A function's cold part starts with the frame in place. */
    const bool is_cold = symbol && strstr(symbol->name, ".cold");
    return read_forward(&reading, ahead, accept_exit) ||
           (!is_cold && read_from_start(callee, code, symbol != NULL));
}
