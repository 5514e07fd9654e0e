#include "instructions/lookahead.h"

#include "base/addrmap.h"

enum { MAX_INSTRUCTIONS = 4000, MAX_EXITS = 32, MAX_UNROLLED_SIZE = 128, NO_STORE = -1 };

/* The stores of one path form a chain, which its branches share. */
struct store {
    uint64_t address, value;
    bool known;
    int32_t previous;
};

struct path {
    struct registers registers;
    int32_t last_store;
};

struct lookahead_run {
    const struct lookahead *setup;
    VEC(struct store) stores;
    VEC(struct path) pending;
    struct addrmap visited;
    size_t instruction_count, exit_count;
};

static const struct store *find_store(const struct lookahead_run *run, int32_t last,
                                      uint64_t address)
{
    for (int32_t i = last; i != NO_STORE; i = run->stores.items[i].previous)
        if (run->stores.items[i].address == address)
            return &run->stores.items[i];
    return NULL;
}

static bool load(const struct lookahead_run *run, int32_t last, uint64_t address, uint64_t *out)
{
    const struct store *store = find_store(run, last, address);
    *out = store ? store->value : 0;
    if (store)
        return store->known;
    return range_contains(run->setup->stack, address) &&
           memory_word(run->setup->memory, address, out);
}

bool lookahead_load(const struct lookahead_exit *exit, uint64_t address, uint64_t *out)
{
    return load(exit->run, exit->last_store, address, out);
}

bool lookahead_writes(const struct lookahead_exit *exit, uint64_t address)
{
    return find_store(exit->run, exit->last_store, address) != NULL;
}

static bool value_of(const struct path *path, uint8_t reg, uint64_t otherwise, uint64_t *out)
{
    *out = reg == NO_REGISTER ? otherwise : path->registers.values[reg];
    return reg == NO_REGISTER || registers_has(&path->registers, reg);
}

static void forget(struct registers *registers, uint32_t which)
{
    for (which &= registers->known; which; which &= which - 1) {
        registers->values[__builtin_ctz(which)] = 0;
        registers->known &= ~(which & -which);
    }
}

/* The effect's value, or the address that it accesses. */
static bool evaluate(const struct path *path, const struct effect *effect, uint64_t *out)
{
    uint64_t base = 0, operand = effect->number;
    bool known = effect->kind != EFFECT_FORGET && value_of(path, effect->base, 0, &base);
    if (effect->kind == EFFECT_PLUS || effect->kind == EFFECT_MINUS) {
        known &= value_of(path, (uint8_t)effect->number, 0, &operand);
        operand <<= effect->constant;
    }
    *out = effect->kind == EFFECT_AND     ? base & operand
           : effect->kind == EFFECT_MINUS ? base - operand
                                          : base + operand;
    return known;
}

static void apply(struct lookahead_run *run, struct path *path, const struct effect *effect)
{
    const uint64_t word_mask = UINT64_MAX >> (64 - 8 * run->setup->arch->word_size);
    uint64_t result;
    bool known = evaluate(path, effect, &result);
    result &= word_mask;
    if (effect->kind == EFFECT_STORE) {
        if (!known || !range_contains(run->setup->stack, result))
            return;
        struct store store = {.address = result, .previous = path->last_store};
        store.known = value_of(path, effect->reg, effect->constant & word_mask, &store.value);
        path->last_store = (int32_t)run->stores.count;
        VEC_PUSH(&run->stores, store);
        return;
    }
    if (effect->kind == EFFECT_LOAD)
        known = known && load(run, path->last_store, result, &result);
    if (known)
        registers_set(&path->registers, effect->reg, result);
    else
        forget(&path->registers, UINT32_C(1) << effect->reg);
}

static bool offer_exit(struct lookahead_run *run, const struct path *path,
                       const struct instruction *instruction, uint64_t target)
{
    const struct lookahead_exit exit = {
        .flow = instruction->flow == FLOW_BRANCH ? FLOW_JUMP : instruction->flow,
        .target = target,
        .by_register = instruction->target_register != NO_REGISTER,
        .registers = path->registers,
        .run = run,
        .last_store = path->last_store,
    };
    run->exit_count++;
    return run->setup->accept(run->setup->context, &exit);
}

/* Runs the instruction at the path's pc, but for its transfer of control. */
static void execute(struct lookahead_run *run, struct path *path, struct instruction *out)
{
    instruction_read(run->setup->arch, run->setup->memory, path->registers.pc, out);
    for (size_t i = 0; i < out->effect_count; i++)
        apply(run, path, &out->effects[i]);
    path->registers.pc += out->size;
}

static bool may_visit(struct lookahead_run *run, uint64_t pc)
{
    if (run->instruction_count++ >= MAX_INSTRUCTIONS || run->exit_count >= MAX_EXITS ||
        !range_contains(run->setup->code, pc) || addrmap_find(&run->visited, pc))
        return false;
    addrmap_add(&run->visited, pc, 0);
    return true;
}

static bool stays_inside(const struct lookahead *setup, const struct instruction *instruction,
                         uint64_t next_pc, uint64_t target)
{
    if (instruction->flow == FLOW_CALL || !range_contains(setup->code, target))
        return false;
    /* A jump through a register is how the interpreter returns, also to itself; but a short one
     * leads into an unrolled loop. */
    return instruction->target_register == NO_REGISTER ||
           (instruction->flow == FLOW_JUMP && target - next_pc <= MAX_UNROLLED_SIZE);
}

static bool follow(struct lookahead_run *run, struct path path)
{
    const struct lookahead *setup = run->setup;
    while (!setup->goal || path.registers.pc != setup->goal) {
        if (!may_visit(run, path.registers.pc))
            return false;
        struct instruction instruction;
        execute(run, &path, &instruction);
        const enum flow flow = instruction.flow;
        if (flow == FLOW_STOP)
            return false;
        if (flow == FLOW_NEXT)
            continue;
        uint64_t target;
        value_of(&path, instruction.target_register, instruction.target, &target);
        target &= ~setup->signature_mask;
        if (stays_inside(setup, &instruction, path.registers.pc, target)) {
            VEC_PUSH(&run->pending, path);
            VEC_LAST(&run->pending)->registers.pc = target;
        } else if (offer_exit(run, &path, &instruction, target)) {
            return true;
        }
        if (flow == FLOW_CALL)
            forget(&path.registers, ~(setup->arch->callee_saved | UINT32_C(1) << setup->arch->sp));
        else if (flow != FLOW_BRANCH)
            return false;
    }
    const struct instruction arrival = {.flow = FLOW_NEXT, .target_register = NO_REGISTER};
    return run->exit_count < MAX_EXITS && offer_exit(run, &path, &arrival, 0);
}

bool lookahead_search(const struct lookahead *lookahead, const struct registers *start)
{
    struct lookahead_run run = {.setup = lookahead};
    bool accepted = follow(&run, (struct path){*start, NO_STORE});
    while (!accepted && run.pending.count)
        accepted = follow(&run, run.pending.items[--run.pending.count]);
    VEC_FREE(&run.stores);
    VEC_FREE(&run.pending);
    addrmap_free(&run.visited);
    return accepted;
}
