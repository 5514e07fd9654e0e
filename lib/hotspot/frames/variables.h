/* The variables that a method has at one bytecode: their names, types and slots, and how far what
 * a frame holds in those slots can be believed. */
#pragma once

#include "hotspot/frames/slot_flow.h"

enum { UNKNOWN_BCI = UINT16_MAX };
/* Parameters take at most 255 slots. Variables in later ones are left out. */
enum { MAX_SLOTS = 4 * SLOTS_IN_WINDOW };

struct variable {
    const char *name; /* From the class; or else "this", "arg0" or, by its slot, "local3". */
    const char *type; /* As source code has it. */
    char letter;      /* The first of its descriptor. */
    uint16_t slot;
    enum slot_kind kind;
    bool is_set;      /* On every path to here, the slot holds that kind of value. */
    bool is_live;     /* Otherwise a compiler may have dropped it, and left a zero. */
    bool is_declared; /* Otherwise only the bytecodes tell of it, and it may be javac's own. */
};

struct variable_list {
    const struct variable *items; /* In the order of their slots. */
    size_t count;
    uint32_t slot_count; /* Of the frame. */
    uint32_t parameter_slots;
    /* A bit for each slot, be it a variable's or not, that the collector is known to pass over. */
    uint64_t no_references[MAX_SLOTS / SLOTS_IN_WINDOW];
};

/* Start with only `jvm` set. */
struct variable_finder {
    struct jvm *jvm;
    struct addrmap lists;
    struct opcode_table opcodes;
    bool knows_opcodes;
    struct bytecode_graph graph; /* Scratch space. */
};

void variable_finder_free(struct variable_finder *finder);

/* For UNKNOWN_BCI only the parameters, of which none is set. Cached, and never NULL. The strings
 * are in `vm.names`. */
const struct variable_list *variables_at(struct variable_finder *finder,
                                         const struct method *method, uint32_t bci);
