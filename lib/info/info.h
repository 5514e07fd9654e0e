/* The analysis of where a process's memory went, and of how its JVM is set up. */
#pragma once

#include "hotspot/vm/tables.h"
#include "report/info_report.h"

/* Both fill an empty report, which needs `info_report_free` whatever the result. `tables` is NULL
 * without a JVM. The process's own data is read only if `values` is set. */

/* It fails for a core that holds only stacks. */
bool info_analyse_core(const struct target *target, const struct vm_tables *tables, bool values,
                       struct info_report *report, struct error *error);
/* For a target from `target_open_process`. The process is never stopped, so the figures are not of
 * one instant. It fails if the process ends meanwhile. */
bool info_analyse_process(const struct target *target, const struct vm_tables *tables, bool values,
                          struct info_report *report, struct error *error);
