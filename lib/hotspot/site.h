/* What one place in generated code, or in bytecode, stands for in a stack. */
#pragma once

#include "hotspot/method.h"

enum site_kind {
    SITE_INTERPRETER, /* The frame says which method it is. */
    SITE_BYTECODE,
    SITE_COMPILED,
    SITE_DEOPT_HANDLER, /* The frame holds the real pc. */
    SITE_CONTINUATION,  /* Where a virtual thread's frames end and its carrier's begin. */
    SITE_ENTRY,         /* The call stub, through which the VM calls Java. */
    SITE_STUB,
};

struct site_call {
    struct report_frame frame;
    uint64_t method;
    uint64_t monitors; /* In the scope stream. */
};

struct site {
    enum site_kind kind;
    const struct blob *blob;
    bool is_exact;    /* Compiled: the JVM has a record for this very pc, or needs none. */
    uint64_t objects; /* In the scope stream. */
    size_t count;
    struct site_call calls[]; /* Innermost first. */
};

/* Each gives NULL if the JVM's records cannot be read. Sites live as long as `jvm`. */

/* For a return address. Cached. */
const struct site *site_of_return(struct jvm *jvm, uint64_t pc);
/* For the next instruction of a blob. Outside the body of an nmethod, only its own method counts.
 */
const struct site *site_of_instruction(struct jvm *jvm, const struct blob *blob, uint64_t pc,
                                       bool in_body);
/* `bcp` points into the method's bytecodes; else the line is unknown. Cached. */
const struct site *site_of_bytecode(struct jvm *jvm, const struct method *method, uint64_t bcp);
/* These two belong to no blob. */
const struct site *site_of_stub(struct jvm *jvm, const char *name);
const struct site *site_of_continuation(struct jvm *jvm);
