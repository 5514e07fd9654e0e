/* The threads, stack traces and roots of an HPROF file. */
#pragma once

#include "heap/hprof/classes.h"

/* Appends to each of the three. A virtual thread that is not mounted is written as a thread, and
 * what its frames hold as its roots, since the format has no place for a chunk's stack. */
void hprof_write_threads(struct hprof_classes *classes, struct records *frames,
                         struct records *traces, struct records *roots);
