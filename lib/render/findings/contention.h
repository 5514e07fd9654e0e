/* The lines about waiting threads that several findings share. */
#pragma once

#include "render/printer.h"

/* A line for what a thread does or waits for, and one for its place. */
void print_doing(const struct printer *printer, const struct report_thread *thread);
/* Two lines for each place at which some of the threads stand: "20 VERB: names" and "at ...". The
 * most crowded place is always told, and others as far as `spare` lines allow. */
void print_places(const struct printer *printer, const struct report_thread *const *threads,
                  size_t count, const char *verb, size_t spare);
