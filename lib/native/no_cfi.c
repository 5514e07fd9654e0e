#include "native/no_cfi.h"

#include "machine/lookahead.h"
#include "native/prologue.h"
#include "native/thread_start.h"

enum {
    CALL_ALIGNMENT = 16,      /* Of sp at a call, on all three CPUs. */
    MAX_FUNCTION_SIZE = 8192, /* That the start of a function without a name is sought in. */
    MAX_STARTS = 64,
    MAX_LAYOUTS = 4,
    PLT_HEADER_INSTRUCTIONS = 3,
};

struct reading {
    const struct stepping *stepping;
    bool is_bounded;          /* The code is that of one function. */
    uint64_t highest_call_sp; /* Of the calls that were passed. */
    uint64_t plt_header;      /* 0 if there is none. */
};

struct layouts {
    size_t count;
    struct frame_layout items[];
};

static uint64_t sp_of(const struct stepping *stepping, const struct registers *registers)
{
    return registers->values[stepping->arch->sp];
}

static bool read_forward(struct reading *reading, struct range code,
                         bool (*accept)(void *, const struct lookahead_exit *))
{
    const struct stepping *stepping = reading->stepping;
    const struct target *target = stepping->target;
    const struct mapping *stack =
        mappings_find(&target->mappings, sp_of(stepping, stepping->frame));
    return stack &&
           lookahead_search(&(struct lookahead){.arch = stepping->arch,
                                                .memory = &target->memory,
                                                .code = code,
                                                .stack = {stack->start, stack->end},
                                                .signature_mask = stepping_signature_mask(stepping),
                                                .accept = accept,
                                                .context = reading},
                            stepping->frame);
}

static bool accept_exit(void *context, const struct lookahead_exit *exit)
{
    struct reading *reading = context;
    const struct stepping *stepping = reading->stepping;
    const struct arch *arch = stepping->arch;
    if (exit->flow == FLOW_CALL) {
        reading->highest_call_sp = MAX(reading->highest_call_sp, sp_of(stepping, &exit->registers));
        return false;
    }
    struct registers caller = exit->registers;
    caller.pc = exit->target;
    if (exit->flow == FLOW_JUMP) {
        caller = stepping_undo_call(stepping, exit->registers);
        /* A jump to the function's cold part leaves the frame in place. */
        if (!exit->target || sp_of(stepping, &caller) % CALL_ALIGNMENT)
            return false;
    }
    /* Past a call that does not return lies another function, which leaves sp as it found it. */
    const uint64_t entry_sp =
        sp_of(stepping, &caller) - (arch->has_link_register ? 0 : arch->word_size);
    return (reading->is_bounded || entry_sp > reading->highest_call_sp) &&
           stepping_accept_inferred(stepping, caller, TRUST_FRAME_POINTER);
}

static bool accept_plt_exit(void *context, const struct lookahead_exit *exit)
{
    const struct reading *reading = context;
    const struct stepping *stepping = reading->stepping;
    struct registers registers = exit->registers;
    /* For lazy binding, the first entry goes to the loader with two more words on the stack. */
    const uint64_t header_size = stepping->arch->has_link_register ? 32 : 16;
    if (registers.pc - 1 - reading->plt_header < header_size)
        registers.values[stepping->arch->sp] += 2 * (uint64_t)stepping->arch->word_size;
    return exit->flow == FLOW_JUMP &&
           stepping_accept_inferred(stepping, stepping_undo_call(stepping, registers),
                                    TRUST_FRAME_POINTER);
}

/* A static program's PLT has no header. */
static bool is_plt_header(const struct stepping *stepping, uint64_t pc)
{
    struct instruction instruction = {0};
    for (size_t i = 0; i < PLT_HEADER_INSTRUCTIONS && instruction.flow == FLOW_NEXT; i++) {
        instruction_read(stepping->arch, &stepping->target->memory, pc, &instruction);
        for (size_t j = 0; j < instruction.effect_count; j++)
            if (instruction.effects[j].kind == EFFECT_STORE)
                return true;
        pc += instruction.size;
    }
    return false;
}

static bool leave_plt(const struct stepping *stepping, struct range code)
{
    struct reading reading = {stepping,
                              .plt_header = is_plt_header(stepping, code.start) ? code.start : 0};
    return stepping->interrupted && read_forward(&reading, code, accept_plt_exit);
}

/* The places before the pc that nothing need run into: after a return, a jump, a call or padding.
 */
static void find_possible_starts(const struct stepping *stepping, uint64_t low, address_list *out)
{
    bool may_start = true;
    for (uint64_t pc = low; pc <= stepping->address;) {
        struct instruction instruction;
        instruction_read(stepping->arch, &stepping->target->memory, pc, &instruction);
        if (may_start && instruction.flow != FLOW_STOP)
            VEC_PUSH(out, pc);
        may_start = instruction.flow != FLOW_NEXT && instruction.flow != FLOW_BRANCH;
        pc += MAX(instruction.size, stepping->arch->has_link_register ? 4 : 1);
    }
}

/* Nearest first. A start in the middle of a function gives a frame that is too small, and one in
 * the function before a frame that is too large; neither has the size that the ABI demands. */
static size_t guess_layouts(const struct stepping *stepping, struct range code,
                            struct frame_layout *out)
{
    const uint64_t reach = MIN(stepping->address - code.start, MAX_FUNCTION_SIZE);
    address_list starts = {0};
    size_t count = 0;
    find_possible_starts(
        stepping, reach < MAX_FUNCTION_SIZE ? code.start : align_up(stepping->address - reach, 4),
        &starts);
    for (size_t i = 0; i < MIN(starts.count, MAX_STARTS) && count < MAX_LAYOUTS; i++) {
        code.start = starts.items[starts.count - 1 - i];
        if (prologue_measure(stepping->target, code, stepping->frame->pc, &out[count]) &&
            (out[count].offset || stepping->interrupted) &&
            (!count || out[count].offset != out[count - 1].offset ||
             out[count].has_frame_pointer) &&
            out[count++].has_frame_pointer)
            break;
    }
    VEC_FREE(&starts);
    return count;
}

static const struct layouts *layouts_of(const struct stepping *stepping, struct range code,
                                        bool has_start)
{
    struct addrmap *cache = &stepping->native->layouts[stepping->interrupted];
    struct layouts *layouts = addrmap_find(cache, stepping->frame->pc);
    if (layouts)
        return layouts;
    struct frame_layout found[MAX_LAYOUTS];
    const size_t count = has_start
                             ? prologue_measure(stepping->target, code, stepping->frame->pc, found)
                             : guess_layouts(stepping, code, found);
    layouts = addrmap_add(cache, stepping->frame->pc, sizeof *layouts + count * sizeof *found);
    layouts->count = count;
    memcpy(layouts->items, found, count * sizeof *found);
    return layouts;
}

static bool read_from_start(const struct stepping *stepping, struct range code, bool has_start)
{
    const struct layouts *layouts = layouts_of(stepping, code, has_start);
    for (size_t i = 0; i < layouts->count; i++) {
        const struct frame_layout *layout = &layouts->items[i];
        const bool is_guess = !has_start && !layout->has_frame_pointer;
        struct registers caller;
        if ((!layout->reached && stepping->interrupted) ||
            !prologue_undo(stepping->target, layout, stepping->frame, &caller))
            continue;
        caller = stepping_undo_call(stepping, caller);
        if (thread_start_is_process_entry(stepping, &caller)) {
            stepping->out->result = UNWIND_END;
            return true;
        }
        if ((!is_guess || sp_of(stepping, &caller) % CALL_ALIGNMENT == 0) &&
            stepping_accept_inferred(stepping, caller, is_guess ? TRUST_SCAN : TRUST_FRAME_POINTER))
            return true;
    }
    return false;
}

bool no_cfi_step(const struct stepping *stepping, const struct symbol *symbol)
{
    const struct module *module = stepping->library->module;
    const struct elf_section *section = library_code_section(stepping->library, stepping->address);
    /* The pc after a last call is the end of the code. */
    struct range code = {module->start, module->end + 1};
    if (section) {
        code.start = module->bias + section->address;
        code.end = code.start + section->size + 1;
        if (starts_with(section->name, ".plt") || starts_with(section->name, ".iplt"))
            return leave_plt(stepping, code);
    }
    struct reading reading = {stepping, symbol && symbol->size,
                              .highest_call_sp =
                                  stepping->interrupted ? 0 : sp_of(stepping, stepping->frame)};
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
           (!is_cold && read_from_start(stepping, code, symbol != NULL));
}
