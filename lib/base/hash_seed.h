/* For hash tables, so that a target cannot choose keys that collide. */
#pragma once

#include "base/common.h"

/* Odd and random. It is set before `main`, and never again. */
extern uint64_t hash_seed;
