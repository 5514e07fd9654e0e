/* Where this machine's x86 CPU puts each part of its extended state. */
#pragma once

#include "base/cursor.h"

enum {
    XSAVE_SOFTWARE_BYTES_AT = 464, /* ptrace puts the enabled features here. */
    MAX_XSAVE_COMPONENTS = 64,
};

/* An entry of NT_X86_XSAVE_LAYOUT. */
struct xsave_component {
    uint32_t feature, size, offset, flags;
};

/* Of the features whose bits are set, beyond x87 and SSE. Returns their number: 0 on other CPUs. */
size_t xsave_components(uint64_t features, struct xsave_component out[MAX_XSAVE_COMPONENTS]);
/* Of the area that holds those features. */
uint32_t xsave_size(uint64_t features);
