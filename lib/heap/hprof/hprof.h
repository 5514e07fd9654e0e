/* The live objects of a full core as a heap dump in the JVM's own format, HPROF. */
#pragma once

#include "heap/live_heap.h"
#include "io/output_file.h"

struct hprof_file {
    const char *name; /* For messages. */
    bool gzip;
    uint64_t size;

    struct output_file output; /* Private. Zeroed for standard output. */
};

/* Comes before the work, so that a bad name is refused at once. "-" is standard output, and a name
 * that ends in ".gz" is gzipped. Whatever the result, `hprof_close` follows. */
bool hprof_create(struct hprof_file *file, const char *path, struct error *error);
/* Writes the whole file and gives it its name. The empty report gets the totals and the warnings,
 * and needs freeing also after a failure. `memory` is what is left to us. */
bool hprof_write(struct hprof_file *file, const struct target *target,
                 const struct vm_tables *tables, struct heap_work work, uint64_t memory,
                 struct heap_report *report, struct error *error);
/* Discards a file that is not whole. */
void hprof_close(struct hprof_file *file);
