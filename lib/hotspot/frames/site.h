/* A site is what one pc or bcp stands for in a stack: the chain of ScopeDescs of a compiled pc, the
 * method and line of a bytecode, or the name of a stub. Frames at the same place share one. */
#pragma once

#include "hotspot/frames/method.h"

#define CONTINUATION_ENTRY "jdk.internal.vm.Continuation.enterSpecial"

enum site_kind {
    SITE_INTERPRETER,   /* A pc in the interpreter. Only the frame says which method runs. */
    SITE_BYTECODE,      /* An interpreted frame's bcp. */
    SITE_COMPILED,      /* In an nmethod, which may be a native wrapper. */
    SITE_DEOPT_HANDLER, /* A patched return address. The frame holds the original pc. */
    SITE_CONTINUATION,  /* enterSpecial: a virtual thread's frames end, and its carrier's begin. */
    SITE_ENTRY,         /* StubRoutines::call_stub, through which the VM calls Java. */
    SITE_STUB,
};

struct site_call {
    struct source_frame frame;
    uint64_t method;   /* The Method; 0 for a stub. */
    uint64_t monitors; /* The address of the ScopeDesc's list of MonitorValues, or 0. */
    uint64_t locals;   /* Likewise, of the ScopeValues of its local variables. */
    uint32_t bci;      /* Unless the frame is approximate. */
};

struct site {
    enum site_kind kind;
    const struct blob *blob;
    bool is_exact;    /* Compiled: this very pc has a PcDesc, or is in a native wrapper. */
    uint64_t objects; /* The address of the PcDesc's list of ObjectValues, or 0. */
    size_t count;
    struct site_call calls[]; /* Innermost first. */
};

/* Each gives NULL if the JVM's records cannot be read. Sites live as long as `jvm`. */

/* For a return address. Cached. */
const struct site *site_of_return(struct jvm *jvm, uint64_t pc);
/* For the next instruction of a blob. Without `in_body`, an nmethod stands only for its own method.
 */
const struct site *site_of_instruction(struct jvm *jvm, const struct blob *blob, uint64_t pc,
                                       bool in_body);
/* `bcp` points into the method's bytecodes; else the line is unknown. Cached. */
const struct site *site_of_bytecode(struct jvm *jvm, const struct method *method, uint64_t bcp);
/* For code that is no Java method. Never NULL. `name` is not copied, and `blob` may be NULL. */
struct site *site_of_stub(struct jvm *jvm, enum site_kind kind, const char *name,
                          const struct blob *blob);
