/* What the two programs' command lines share. */
#pragma once

#include "io/progress.h"

#include <argp.h>

/* One line on standard error, after the program's name. The text may come from a target. */
void cli_say(const char *format, ...) PRINTF_LIKE(1);

/* These three end the program with a usage error. `subject` is an option, or "a pid". */
void cli_refuse(const struct argp_state *state, const char *subject, const char *wanted,
                const char *given);
int32_t cli_positive(const struct argp_state *state, const char *subject, const char *given);
/* The index of `given` in `choices`, which ends with NULL. */
size_t cli_choice(const struct argp_state *state, const char *option, const char *given,
                  const char *const *choices);

/* "a, b or c", malloced. `choices` has at least one, and ends with NULL. */
char *cli_list(const char *const *choices);

/* From now on, an allocation that fails anywhere in the program ends it with `failure_status`, and
 * a message that ends with `remedy`. */
void cli_handle_lack_of_memory(int failure_status, const char *remedy);

/* Turns the signals that files can cause into messages. A closed pipe or a full quota becomes an
 * error of the write; a mapped file that shrinks ends the program with `failure_status`. */
void cli_handle_file_signals(int failure_status);

/* Raises the limit on open files as far as it may go. */
void cli_raise_file_limit(void);

/* A progress bar on standard error, which appears once a job has taken half a second. */
struct cli_bar {
    struct progress progress;
    uint64_t next_time;
    bool drawn;
};

/* NULL unless standard error is a terminal. */
const struct progress *cli_bar_open(struct cli_bar *bar);
/* Call it before printing anything. The bar may be drawn again later. */
void cli_bar_erase(struct cli_bar *bar);

#define NO_WATCH_HELP "End at once, and do not watch busy threads to see if they burn CPU"
