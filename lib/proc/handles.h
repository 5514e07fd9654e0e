/* What a capture opens of a process, opened beforehand, so that it can go on without privileges.
 * That works only for a process that will not run again. */
#pragma once

#include "proc/proc.h"

/* Opens the entries of /proc that a capture reads more than once, and the mapped files. Once
 * `proc->handles` is the result, nothing is reached through the pid, which may be used again. */
struct proc_handles *proc_handles_open(const struct proc *proc, const mapping_list *mappings);
/* NULL is allowed. */
void proc_handles_close(struct proc_handles *handles);

/* These give a new descriptor, or -1. It is at the start of the file, and shares its position with
 * the earlier ones. */
int proc_handles_entry(const struct proc_handles *handles, const char *name);
int proc_handles_mapped(const struct proc_handles *handles, const struct mapping *mapping);
