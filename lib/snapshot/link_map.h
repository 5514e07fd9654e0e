/* The dynamic linker's list of libraries, by which gdb finds them in a core. */
#pragma once

#include "target/target.h"

/* Reads the list and the way to it, so that a recorder or a cache behind the memory has them. */
void link_map_visit(const struct target *target);
