/* A method's bytecodes as a graph: where each may lead, and what it does to local variables. */
#pragma once

#include "hotspot/frames/method.h"

/* What a local variable's slot holds, in the order of the opcodes that load and store each. */
enum slot_kind { SLOT_INT, SLOT_LONG, SLOT_FLOAT, SLOT_DOUBLE, SLOT_REFERENCE, SLOT_KINDS };

static inline bool slot_is_double_width(enum slot_kind kind)
{
    return kind == SLOT_LONG || kind == SLOT_DOUBLE;
}

struct bytecode {
    uint64_t bci;
    uint32_t first_target, target_count; /* In the graph's `targets`. */
    uint16_t slot;
    enum slot_kind kind : 8;
    enum slot_access { ACCESS_NONE, ACCESS_LOAD, ACCESS_STORE, ACCESS_INCREMENT } access : 8;
    bool falls_through;
};

struct bytecode_graph {
    VEC(struct bytecode) steps;
    VEC(uint32_t) targets; /* Indexes of `steps`. */
    bool has_subroutines;  /* It uses jsr and ret, whose edges are missing. */
};

/* HotSpot rewrites bytecodes to faster ones of its own, whose numbers differ between JDKs. */
struct opcode_table {
    uint8_t java[UINT8_MAX + 1]; /* The opcode of the JVM Specification that each stands for. */
};

/* From the names of the interpreter's codelets. */
void opcode_table_read(struct jvm *jvm, struct opcode_table *out);

/* Replaces the graph. False if the code is unreadable or malformed, or has a breakpoint. */
bool bytecode_graph_read(struct jvm *jvm, const struct opcode_table *opcodes,
                         const struct method *method, struct bytecode_graph *out);
void bytecode_graph_free(struct bytecode_graph *graph);
/* The index of the step that begins at a bci. False if none does. */
bool bytecode_graph_find(const struct bytecode_graph *graph, uint64_t bci, uint32_t *index);
