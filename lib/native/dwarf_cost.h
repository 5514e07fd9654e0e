/* What libdw would decode and keep, measured before it is asked to: it has no limits of its own.
 * Costs are in bytes of input, and COST_UNBOUNDED for what is damaged, or what no compiler writes.
 */
#pragma once

#include "native/dwarf_file.h"

#define COST_UNBOUNDED (UINT64_MAX / 2)

/* A unit's abbreviations at `table`, up to that of its first entry, at that offset of .debug_info.
 */
uint64_t dwarf_cost_of_meeting(const struct dwarf_file *file, uint64_t table, uint64_t entry);
/* All of its abbreviations, and its line table. */
uint64_t dwarf_cost_of_reading(const struct dwarf_file *file, Dwarf_Die *unit);
