#include "hotspot/frames/slot_flow.h"

/* Each pass follows all edges in its own direction, so only nested loops need more than two. */
enum { MAX_PASSES = 64, MAX_EDGES = 1 << 20 };

struct edge {
    uint32_t from, to;
    bool is_exception; /* It leaves before its step has had any effect. */
};

struct problem {
    struct vm *vm;
    const struct flow_question *question;
    const struct bytecode *steps;
    VEC(struct edge) edges; /* In the order of `from`. */
};

static bool list_edges(struct problem *flow)
{
    const struct flow_question *question = flow->question;
    const struct bytecode_graph *graph = question->graph;
    if (graph->has_subroutines || graph->steps.count * question->handler_count > 16 * MAX_EDGES)
        return false;
    vm_spend(flow->vm, graph->steps.count * question->handler_count);
    for (uint32_t from = 0, to; from < graph->steps.count; from++) {
        const struct bytecode *step = &flow->steps[from];
        if (step->falls_through)
            VEC_PUSH(&flow->edges, (struct edge){from, from + 1, false});
        for (uint32_t i = 0; i < step->target_count; i++)
            VEC_PUSH(&flow->edges,
                     (struct edge){from, graph->targets.items[step->first_target + i], false});
        for (size_t i = 0; i < question->handler_count; i++) {
            const struct handler *handler = &question->handlers[i];
            if (step->bci < handler->start || step->bci >= handler->end)
                continue;
            if (!bytecode_graph_find(graph, handler->target, &to) || flow->edges.count > MAX_EDGES)
                return false;
            VEC_PUSH(&flow->edges, (struct edge){from, to, true});
        }
    }
    return true;
}

static uint64_t bit_if(const struct problem *flow, const struct bytecode *step,
                       enum slot_access access)
{
    return step->access == access ? slot_bit(flow->question->first_slot, step->slot) : 0;
}

/* A store also ends the variables that it overlaps. */
static void forget_overwritten(const struct problem *flow, const struct bytecode *step,
                               struct slot_kinds *kinds)
{
    const uint32_t first = flow->question->first_slot;
    if (step->access != ACCESS_STORE)
        return;
    const uint64_t written = slot_bit(first, step->slot) |
                             slot_bit(first, step->slot + slot_is_double_width(step->kind));
    for (enum slot_kind kind = 0; kind < SLOT_KINDS; kind++)
        kinds->of[kind] &=
            ~(written | slot_bit(first, step->slot - (uint32_t)slot_is_double_width(kind)));
}

struct state {
    struct slot_kinds kinds;
    uint64_t live;
    bool reached;
};

static bool carry_kinds(const struct problem *flow, const struct edge *edge, struct state *states)
{
    if (!states[edge->from].reached)
        return false;
    const struct bytecode *step = &flow->steps[edge->from];
    struct state *next = &states[edge->to];
    struct slot_kinds kinds = states[edge->from].kinds;
    if (!edge->is_exception) {
        forget_overwritten(flow, step, &kinds);
        kinds.of[step->kind] |= bit_if(flow, step, ACCESS_STORE);
    }
    for (enum slot_kind kind = 0; next->reached && kind < SLOT_KINDS; kind++)
        kinds.of[kind] &= next->kinds.of[kind];
    const bool changed = !next->reached || memcmp(&kinds, &next->kinds, sizeof kinds) != 0;
    next->kinds = kinds;
    next->reached = true;
    return changed && edge->to <= edge->from;
}

static bool carry_liveness(const struct problem *flow, const struct edge *edge,
                           struct state *states)
{
    const uint64_t killed =
        edge->is_exception ? 0 : bit_if(flow, &flow->steps[edge->from], ACCESS_STORE);
    const uint64_t added = states[edge->to].live & ~killed & ~states[edge->from].live;
    states[edge->from].live |= added;
    return added != 0;
}

static bool solve(const struct problem *flow, struct state *states)
{
    const size_t count = flow->edges.count;
    states[0] = (struct state){.kinds = flow->question->parameters, .reached = true};
    for (size_t i = 0; i < flow->question->graph->steps.count; i++)
        states[i].live = bit_if(flow, &flow->steps[i], ACCESS_LOAD) |
                         bit_if(flow, &flow->steps[i], ACCESS_INCREMENT);
    bool kinds_change = true, liveness_changes = true;
    for (unsigned pass = 0; kinds_change || liveness_changes; pass++) {
        if (pass == MAX_PASSES)
            return false;
        vm_spend(flow->vm, count);
        bool changed = false;
        for (size_t i = 0; kinds_change && i < count; i++)
            changed |= carry_kinds(flow, &flow->edges.items[i], states);
        kinds_change = changed;
        changed = false;
        for (size_t i = count; liveness_changes && i-- > 0;)
            changed |= carry_liveness(flow, &flow->edges.items[i], states);
        liveness_changes = changed;
    }
    return true;
}

static void follow(struct problem *flow, struct slot_facts *facts)
{
    const struct bytecode_graph *graph = flow->question->graph;
    AUTO_FREE struct state *states = xcalloc(graph->steps.count, sizeof *states);
    uint32_t here;
    if (!bytecode_graph_find(graph, flow->question->bci, &here) || !list_edges(flow) ||
        !solve(flow, states))
        return;
    facts->is_followed = true;
    facts->kinds = states[here].kinds;
    facts->live = states[here].live;
    /* A running thread can be on either side of the store. */
    forget_overwritten(flow, &flow->steps[here], &facts->kinds);
    /* C2 deoptimizes at a branch with only what the side that is about to be taken reads
     * (OptimizeUnstableIf). */
    VEC_EACH (edge, &flow->edges)
        if (edge->from == here && !edge->is_exception && flow->steps[here].target_count)
            facts->live &= states[edge->to].live;
}

struct slot_facts slot_flow(struct vm *vm, const struct flow_question *question)
{
    struct problem flow = {.vm = vm, .question = question, .steps = question->graph->steps.items};
    struct slot_facts facts = {.kinds = question->parameters};
    VEC_EACH (step, &question->graph->steps) {
        forget_overwritten(&flow, step, &facts.kinds);
        facts.assigned |= bit_if(&flow, step, ACCESS_STORE);
    }
    follow(&flow, &facts);
    VEC_FREE(&flow.edges);
    return facts;
}
