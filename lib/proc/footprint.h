/* The footprint of a running process. */
#pragma once

#include "base/footprint.h"
#include "proc/residency.h"

/* It walks the page tables and lists the descriptors, so never call it in a pause. What cannot be
 * read stays unknown. The caller frees `out->resident`. */
void proc_read_footprint(const struct proc *proc, const struct pagemap *pagemap,
                         const mapping_list *mappings, struct footprint *out);

/* The parts of that. Each sets its own figures. */
void proc_count_descriptors(const struct proc *proc, struct figures *out);
void proc_read_cgroup(const struct proc *proc, struct figures *out);
