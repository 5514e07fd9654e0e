/* The live objects of an HPROF file, in the order of their addresses, from which Eclipse MAT infers
 * the size of a reference. */
#pragma once

#include "heap/hprof/classes.h"

struct hprof_count {
    uint64_t objects;
    uint64_t cut_arrays; /* Their records would pass 4 GiB. */
};

/* Writes them, with the heap's workers, from the stream's first turn on. The stream's turn is then
 * a later one. */
struct hprof_count hprof_write_objects(const struct hprof_classes *classes,
                                       struct hprof_stream *stream);

/* Appends the live objects of the shapes for which `wanted` is true. */
void hprof_find_objects(const struct live_heap *heap, const bool *wanted, address_list *out);
