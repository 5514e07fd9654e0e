#include "hotspot/frames/bytecodes.h"

#include "base/cursor.h"

#include <fnmatch.h>

/* The JVM Specification, chapter 6. */
enum opcode {
    OP_BIPUSH = 16,
    OP_SIPUSH,
    OP_LDC,
    OP_LDC_W,
    OP_LDC2_W,
    OP_ILOAD,
    OP_ILOAD_0 = 26,
    OP_ALOAD_0 = 42,
    OP_ISTORE = 54,
    OP_ISTORE_0 = 59,
    OP_IINC = 132,
    OP_IFEQ = 153,
    OP_GOTO = 167,
    OP_JSR,
    OP_RET,
    OP_TABLESWITCH,
    OP_LOOKUPSWITCH,
    OP_IRETURN,
    OP_RETURN = 177,
    OP_GETSTATIC,
    OP_GETFIELD = 180,
    OP_INVOKEVIRTUAL = 182,
    OP_INVOKESTATIC = 184,
    OP_INVOKEINTERFACE,
    OP_INVOKEDYNAMIC,
    OP_NEW,
    OP_NEWARRAY,
    OP_ANEWARRAY,
    OP_ATHROW = 191,
    OP_CHECKCAST,
    OP_INSTANCEOF,
    OP_WIDE = 196,
    OP_MULTIANEWARRAY,
    OP_IFNULL,
    OP_IFNONNULL,
    OP_GOTO_W,
    OP_JSR_W,
    OP_BREAKPOINT, /* Also stands for all that are unknown. */
};

/* iload_0 to iload_3, and likewise for each kind. */
enum { SHORT_FORMS = 4 };

void opcode_table_read(struct jvm *jvm, struct opcode_table *out)
{
    /* One that stands for a pair leaves the second of the two in place (templateTable.cpp). */
    static const struct {
        const char *pattern;
        enum opcode like;
    } REWRITTEN[] = {
        {"*fast_*field", OP_GETFIELD},
        {"*fast_aload_0", OP_ALOAD_0},
        {"*fast_?access_0", OP_ALOAD_0},
        {"*fast_iload*", OP_ILOAD},
        {"*fast_icaload", OP_ILOAD},
        {"*fast_invokevfinal", OP_INVOKEVIRTUAL},
        {"*invokehandle", OP_INVOKEVIRTUAL},
        {"*fast_*switch", OP_LOOKUPSWITCH},
        {"*fast_aldc", OP_LDC},
        {"*fast_aldc_w", OP_LDC_W},
        {"*return_register_finalizer", OP_RETURN},
    };
    for (unsigned opcode = 0; opcode <= UINT8_MAX; opcode++)
        out->java[opcode] = (uint8_t)MIN(opcode, OP_BREAKPOINT);
    code_cache_codelet(&jvm->code, jvm->code.interpreter.start);
    VEC_EACH (each, &jvm->code.codelets) {
        const uint64_t opcode = vm_get(&jvm->vm, CODELET_BYTECODE, each->start);
        const struct codelet *codelet = opcode > OP_BREAKPOINT && opcode <= UINT8_MAX
                                            ? code_cache_codelet(&jvm->code, each->start)
                                            : NULL;
        for (size_t i = 0; codelet && i < ARRAY_SIZE(REWRITTEN); i++)
            if (fnmatch(REWRITTEN[i].pattern, codelet->name, 0) == 0)
                out->java[opcode] = (uint8_t)REWRITTEN[i].like;
    }
}

/* Operands are big-endian. */
static uint32_t take(struct cursor *code, size_t width)
{
    return __builtin_bswap32((uint32_t)cursor_uint(code, width)) >> (32 - 8 * width);
}

/* It is a bci until all steps are known. */
static void take_target(struct cursor *code, size_t width, struct bytecode *step,
                        struct bytecode_graph *graph)
{
    VEC_PUSH(&graph->targets,
             (uint32_t)(step->bci + (uint64_t)sign_extend(take(code, width), width)));
    step->target_count++;
}

static void take_switch(struct cursor *code, bool is_table, struct bytecode *step,
                        struct bytecode_graph *graph)
{
    cursor_take(code, 3 - step->bci % 4);
    take_target(code, 4, step, graph);
    uint32_t count = take(code, 4);
    if (is_table)
        count = take(code, 4) - count + 1;
    for (; count && !code->failed; count--) {
        cursor_take(code, is_table ? 0 : 4);
        take_target(code, 4, step, graph);
    }
}

/* `plain` is the first opcode with a slot as its operand, and `first_short` the first without. */
static bool take_access(struct cursor *code, unsigned opcode, size_t width, unsigned plain,
                        unsigned first_short, struct bytecode *step)
{
    if (opcode - plain < SLOT_KINDS) {
        step->kind = (enum slot_kind)(opcode - plain);
        step->slot = (uint16_t)take(code, width);
    } else if (opcode - first_short < SLOT_KINDS * SHORT_FORMS) {
        step->kind = (enum slot_kind)((opcode - first_short) / SHORT_FORMS);
        step->slot = (opcode - first_short) % SHORT_FORMS;
    } else {
        return false;
    }
    return true;
}

/* Of a bytecode that neither branches nor names a local variable. */
static size_t operand_size(unsigned opcode)
{
    switch (opcode) {
    case OP_BIPUSH:
    case OP_LDC:
    case OP_NEWARRAY:
        return 1;
    case OP_SIPUSH:
    case OP_LDC_W:
    case OP_LDC2_W:
    case OP_GETSTATIC ... OP_INVOKESTATIC:
    case OP_NEW:
    case OP_ANEWARRAY:
    case OP_CHECKCAST:
    case OP_INSTANCEOF:
        return 2;
    case OP_MULTIANEWARRAY:
        return 3;
    case OP_INVOKEINTERFACE:
    case OP_INVOKEDYNAMIC:
        return 4;
    default:
        return 0;
    }
}

static void take_step(struct cursor *code, const struct opcode_table *opcodes,
                      struct bytecode *step, struct bytecode_graph *graph)
{
    unsigned opcode = opcodes->java[(uint8_t)take(code, 1)];
    const size_t width = opcode == OP_WIDE ? 2 : 1;
    if (opcode == OP_WIDE)
        opcode = opcodes->java[(uint8_t)take(code, 1)];
    if (take_access(code, opcode, width, OP_ILOAD, OP_ILOAD_0, step)) {
        step->access = ACCESS_LOAD;
    } else if (take_access(code, opcode, width, OP_ISTORE, OP_ISTORE_0, step)) {
        step->access = ACCESS_STORE;
    } else if (opcode == OP_IINC || opcode == OP_RET) {
        step->access = opcode == OP_IINC ? ACCESS_INCREMENT : ACCESS_NONE;
        step->slot = (uint16_t)take(code, width);
        cursor_take(code, opcode == OP_IINC ? width : 0);
    } else if (opcode == OP_TABLESWITCH || opcode == OP_LOOKUPSWITCH) {
        take_switch(code, opcode == OP_TABLESWITCH, step, graph);
    } else if ((opcode >= OP_IFEQ && opcode <= OP_JSR) ||
               (opcode >= OP_IFNULL && opcode <= OP_JSR_W)) {
        take_target(code, opcode >= OP_GOTO_W ? 4 : 2, step, graph);
    } else {
        cursor_take(code, operand_size(opcode));
    }
    code->failed |= opcode == OP_BREAKPOINT;
    graph->has_subroutines |= opcode == OP_JSR || opcode == OP_JSR_W;
    step->falls_through =
        (opcode < OP_GOTO || opcode > OP_RETURN) && opcode != OP_ATHROW && opcode != OP_GOTO_W;
}

bool bytecode_graph_find(const struct bytecode_graph *graph, uint64_t bci, uint32_t *index)
{
    const size_t below = VEC_COUNT_UP_TO(&graph->steps, bci, bci);
    *index = (uint32_t)below - 1;
    return below && graph->steps.items[*index].bci == bci;
}

bool bytecode_graph_read(struct jvm *jvm, const struct opcode_table *opcodes,
                         const struct method *method, struct bytecode_graph *out)
{
    out->steps.count = out->targets.count = 0;
    out->has_subroutines = false;
    const uint64_t size = method->bytecodes.end - method->bytecodes.start;
    if (!size || size > UINT16_MAX)
        return false;
    AUTO_FREE uint8_t *bytes = xmalloc(size);
    vm_spend(&jvm->vm, size);
    if (!memory_read(jvm->vm.memory, method->bytecodes.start, bytes, size))
        return false;
    struct cursor code = cursor_at((struct span){bytes, size}, 0);
    while (!code.failed && cursor_remaining(&code)) {
        struct bytecode step = {.bci = size - cursor_remaining(&code),
                                .first_target = (uint32_t)out->targets.count};
        take_step(&code, opcodes, &step, out);
        VEC_PUSH(&out->steps, step);
    }
    VEC_LAST(&out->steps)->falls_through = false;
    VEC_EACH (target, &out->targets)
        code.failed |= !bytecode_graph_find(out, *target, target);
    return !code.failed;
}

void bytecode_graph_free(struct bytecode_graph *graph)
{
    VEC_FREE(&graph->steps);
    VEC_FREE(&graph->targets);
}
