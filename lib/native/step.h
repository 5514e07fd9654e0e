/* From a native frame to its caller. */
#pragma once

#include "native/library.h"

/* As `struct unwinder` describes it. */
void native_step(void *native, const struct registers *frame, bool interrupted,
                 struct unwind_step *out);
