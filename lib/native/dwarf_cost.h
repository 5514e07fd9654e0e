/* What libdw would decode and keep, measured before it is asked to: it has no limits of its own.
 * Costs are in bytes of input, and COST_UNBOUNDED for what is damaged, or what no compiler writes.
 */
#pragma once

#include "native/dwarf_file.h"

#define COST_UNBOUNDED (UINT64_MAX / 2)

/* The abbreviations at `table`, up to that of the entry at that offset of .debug_info. */
uint64_t dwarf_cost_of_abbreviations(const struct dwarf_file *file, uint64_t table, uint64_t entry);
/* The line table of a unit. */
uint64_t dwarf_cost_of_lines(const struct dwarf_file *file, Dwarf_Die *unit);
