/* A Method's names and lines. They lie in Metaspace, so no collection moves them. */
#pragma once

#include "hotspot/jvm.h"

struct method {
    uint64_t address, klass;
    struct source_frame frame; /* Its kind, function, signature, module and file. */
    struct range bytecodes;
    bool is_native, has_lines;
};

/* NULL if there is no readable Method at the address. The result lives as long as `jvm`. */
const struct method *method_at(struct jvm *jvm, uint64_t address);

/* As Method::line_number_from_bci; 0 if the table is absent or unreadable. */
uint32_t method_line(struct jvm *jvm, const struct method *method, uint32_t bci);
