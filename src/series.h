/* --count and --interval: several captures of one process, at a steady pace. */
#pragma once

#include "cli.h"

enum { DEFAULT_SERIES = 3, MAX_SERIES = 4000 };

struct series {
    uint32_t count;       /* 0 if neither option was given. */
    uint64_t interval_ns; /* 0 for the default, a second. */
    uint64_t next_time;
};

/* These end the program with a usage error if the value is wrong. */
void series_set_count(struct series *series, const struct argp_state *state, const char *given);
void series_set_interval(struct series *series, const struct argp_state *state, const char *given);

/* Call it before each capture. Captures begin an interval apart; but after one that overran, the
 * process is left alone for half an interval. */
void series_wait(struct series *series);
