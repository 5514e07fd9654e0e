/* The start of the core that the kernel pipes to a handler. ptrace gives no registers of a dying
 * process, so they come from these notes, with the signal. Its memory comes from /proc. */
#pragma once

#include "process/target.h"

/* Reads `stream` up to the end of its notes, and not a byte further. `head` is a file that keeps
 * all that was read, and may have some of it from an earlier call.
 *
 * `target` is from `target_open_dying`. Its threads become those of the notes, the one that took
 * the signal first, and it gets their siginfo. Fails if the notes are of another process. */
bool kernel_notes_apply(int stream, int head, struct target *target, struct error *error);
