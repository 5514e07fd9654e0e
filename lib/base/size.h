/* A number of bytes, as people read it. */
#pragma once

#include "base/common.h"

#include <stdio.h>

struct size_text {
    char text[24];
};

/* "12.3 MiB". Use it as `size_text(n).text` within one statement. */
static inline struct size_text size_text(uint64_t bytes)
{
    const uint64_t unit = bytes >= GIB ? GIB : bytes >= MIB ? MIB : KIB;
    struct size_text out;
    snprintf(out.text, sizeof out.text, "%.1f %ciB", (double)bytes / (double)unit,
             unit == GIB   ? 'G'
             : unit == MIB ? 'M'
                           : 'K');
    return out;
}
