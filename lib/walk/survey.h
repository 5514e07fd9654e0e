/* Without a native unwinder, a busy thread's Java frames cannot be found below its native ones.
 * A survey then reads what each word of the stack would lead to if it were part of a frame. */
#pragma once

#include "hotspot/frame.h"

void survey_stack(struct java_walk *walk, const struct thread *thread,
                  const struct registers *registers);
