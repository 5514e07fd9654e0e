/* From a native frame to its caller. */
#pragma once

#include "native/module.h"

/* As `struct unwinder` describes it. */
void unwind_frame(void *native, const struct registers *frame, bool interrupted,
                  struct unwind_step *out);
