/* snapcore --crashed: what differs when the kernel, and no user, runs the program. */
#pragma once

#include "capture/crashed/crashed.h"

/* The kernel starts a handler with no standard error. If that is so, and --crashed is among the
 * arguments, messages go to the kernel's log from now on, those about usage too. */
void crash_handler_open_log(char *const *arguments);

/* The kernel starts a handler in the root folder, which is no place for cores. There this gives a
 * prefix in a folder of our own, which it creates; elsewhere `usual`. */
const char *crash_handler_default_prefix(const char *usual);

/* Captures the process, and then, whatever came of that, gives the core to the command `next`,
 * unless it is NULL. It calls `say_result` for a capture, and prints each error. */
bool crash_handler_run(int32_t pid, const struct capture_options *options,
                       const struct crash_options *crash, char *const *next,
                       void (*say_result)(const struct capture_result *, bool to_stdout));
