/* A Java method's names and line numbers. They lie outside the Java heap, so no collection moves
 * them. */
#pragma once

#include "hotspot/jvm.h"

struct method {
    uint64_t address;
    struct report_frame frame; /* Its kind, function, signature, module and file. */
    struct range bytecodes;
    bool is_native, has_lines;
};

/* NULL if there is no readable Method at the address. Cached. */
const struct method *method_at(struct jvm *jvm, uint64_t address);

/* 0 if the class file has no line for it. */
uint32_t method_line(struct jvm *jvm, const struct method *method, uint32_t bci);
