/* The options that choose threads and frames, for the commands that print stacks. */
#pragma once

#include <argp.h>

/* A child parser, whose input is the `struct session`. */
extern const struct argp view_options;
