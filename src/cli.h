/* What the two programs' command lines share. */
#pragma once

#include "base/common.h"

#include <argp.h>

/* One line on standard error, after the program's name. The text may come from a target. */
void cli_say(const char *program, const char *format, ...) PRINTF_LIKE(2);

/* These two end the program with a usage error. `subject` is an option, or "a pid". */
void cli_refuse(const struct argp_state *state, const char *subject, const char *wanted,
                const char *given);
int32_t cli_positive(const struct argp_state *state, const char *subject, const char *given);

/* So that a closed pipe or a full quota is an error of the write, with a message and our status. */
void cli_ignore_write_signals(void);
