#include "instructions/prologue.h"

#include "instructions/lookahead.h"

/* The code runs on a made-up stack, with a mark in each register that it must give back. */
enum { STACK_TOP = 0x40000000, MARK = 0x7a5c1000, MAX_SAVED_WORDS = 32 };

struct trial {
    const struct arch *arch;
    const struct memory *memory;
    struct range code;
    uint64_t pc, entry_sp;
    bool arrived, measured;
    struct frame_layout layout;
};

static uint32_t kept_registers(const struct arch *arch)
{
    return arch->callee_saved | (uint32_t)arch->has_link_register << arch->link_register;
}

static size_t read_code(void *source, uint64_t address, void *out, size_t size)
{
    const struct trial *trial = source;
    const struct memory *memory = trial->memory;
    return range_contains(trial->code, address) ? memory->read(memory->source, address, out, size)
                                                : 0;
}

static void find_saved(const struct trial *trial, const struct lookahead_exit *exit,
                       struct frame_layout *out)
{
    const struct arch *arch = trial->arch;
    for (unsigned i = 0; i < arch->register_count; i++)
        if (exit->registers.values[i] == MARK + i)
            out->untouched |= UINT32_C(1) << i;
    const uint64_t sp = exit->registers.values[arch->sp];
    const uint64_t depth = sp ? (trial->entry_sp - sp) / arch->word_size : MAX_SAVED_WORDS;
    /* Registers are saved at the top of a frame or, with a link register, next to the old fp. */
    for (uint64_t i = MIN(depth, UINT8_MAX); i > 0; i--) {
        uint64_t word;
        if (lookahead_load(exit, trial->entry_sp - i * arch->word_size, &word) &&
            word - MARK < arch->register_count)
            out->slots[word - MARK] = (uint8_t)i;
    }
}

static bool take_layout(const struct trial *trial, const struct lookahead_exit *exit,
                        struct frame_layout *out)
{
    const struct arch *arch = trial->arch;
    const uint64_t fp = exit->registers.values[arch->fp];
    uint64_t saved;
    *out = (struct frame_layout){.reached = exit->flow == FLOW_NEXT};
    out->has_frame_pointer = lookahead_load(exit, fp, &saved) && saved - MARK == arch->fp;
    out->base = out->has_frame_pointer ? arch->fp : arch->sp;
    out->offset = trial->entry_sp - exit->registers.values[out->base];
    find_saved(trial, exit, out);
    if (!out->reached)
        out->untouched = 0;
    return (out->reached || out->has_frame_pointer) && out->offset < STACK_TOP / 2;
}

static bool look_at_exit(void *context, const struct lookahead_exit *exit)
{
    struct trial *trial = context;
    trial->arrived = exit->flow == FLOW_NEXT;
    /* The pc may lie behind a jump table. */
    if (trial->arrived || (exit->flow == FLOW_JUMP && !exit->target && !trial->measured))
        trial->measured = take_layout(trial, exit, &trial->layout);
    return trial->arrived;
}

static struct trial run_trial(const struct arch *arch, const struct memory *memory,
                              struct range code, uint64_t pc, uint64_t entry_sp)
{
    struct trial trial = {arch, memory, code, pc, .entry_sp = entry_sp};
    const struct memory bounded = {read_code, &trial, arch->word_size};
    struct registers start = {.pc = code.start};
    registers_set(&start, arch->sp, entry_sp);
    for (unsigned i = 0; i < arch->register_count; i++)
        if (kept_registers(arch) >> i & 1)
            registers_set(&start, i, MARK + i);
    lookahead_search(&(struct lookahead){.arch = arch,
                                         .memory = &bounded,
                                         .code = code,
                                         .stack = {STACK_TOP / 2, entry_sp},
                                         .goal = pc,
                                         .accept = look_at_exit,
                                         .context = &trial},
                     &start);
    return trial;
}

bool prologue_reaches(const struct arch *arch, const struct memory *memory, struct range code,
                      uint64_t pc)
{
    return run_trial(arch, memory, code, pc, STACK_TOP).arrived;
}

bool prologue_measure(const struct arch *arch, const struct memory *memory, struct range code,
                      uint64_t pc, struct frame_layout *out)
{
    const struct trial trial = run_trial(arch, memory, code, pc, STACK_TOP);
    *out = trial.layout;
    /* Code that aligns sp gives another answer on a stack that is aligned differently. */
    return trial.measured &&
           run_trial(arch, memory, code, pc, STACK_TOP - arch->word_size).layout.offset ==
               out->offset;
}

bool prologue_undo(const struct arch *arch, const struct memory *memory,
                   const struct frame_layout *layout, const struct registers *frame,
                   struct registers *caller)
{
    const uint64_t entry_sp = frame->values[layout->base] + layout->offset;
    *caller = (struct registers){0};
    if (!registers_has(frame, layout->base) || entry_sp < frame->values[arch->sp])
        return false;
    for (unsigned i = 0; i < arch->register_count; i++) {
        uint64_t value = frame->values[i];
        const uint64_t slot = entry_sp - (uint64_t)layout->slots[i] * arch->word_size;
        if (layout->slots[i] ? memory_word(memory, slot, &value)
                             : layout->untouched >> i & 1 && registers_has(frame, i))
            registers_set(caller, i, value);
    }
    registers_set(caller, arch->sp, entry_sp);
    return true;
}
