/* Where a process has data at one moment, and how to read it.
 *
 * A page is known by its key. That is its address, or for shared memory its place in the mapped
 * file, so that memory which is mapped several times is stored once. */
#pragma once

#include "capture/full/policy.h"
#include "proc/residency.h"

enum run_source {
    FROM_MEMORY,
    FROM_FORKED_MEMORY, /* The fast way to read it would make the process a copy of each page. */
    FROM_FILE,
    FROM_NOWHERE, /* Zeros. */
};

/* Pages with consecutive keys, and one source. */
struct run {
    uint64_t key, size;
    enum run_source source;
    int fd;
    uint64_t file_offset;
};

typedef VEC(struct run) run_list;

/* A part of one mapping that gets a place in the core. Where no run fills it, it is zero. */
struct stored {
    uint64_t address, key, size;
    enum rank rank;
};

/* Zeroed means empty. */
struct inventory {
    run_list changing;         /* The process can write to these. The most useful first. */
    run_list fixed;            /* The contents of files, which can be read at any time. */
    VEC(struct stored) stored; /* Sorted by address. */
    range_set unreachable;     /* Addresses that may have data in a file that we cannot open. */
};

/* What the inventories of one capture share. */
struct page_finder {
    const struct proc *proc;
    struct policy policy;
    const struct pagemap *pagemap;
    struct mapped_files files;
};

/* Fills an empty inventory. It faults nothing in, and is quick enough for the pause. `held` has
 * anonymous pages that the process is known to hold, which saves searching for them. */
void inventory_take(struct page_finder *finder, const mapping_list *mappings, const range_set *held,
                    struct inventory *out);
void inventory_free(struct inventory *inventory);

/* In bytes. */
uint64_t runs_size(const run_list *runs);
/* Adds the runs' keys, and normalizes `out`. */
void runs_keys(const run_list *runs, range_set *out);
/* Adds the keys of all that is stored outside the normalized addresses, and normalizes `out`. */
void inventory_keys(const struct inventory *inventory, const range_set *left_out, range_set *out);
/* Appends every address at which the normalized keys are mapped. */
void inventory_addresses(const struct inventory *inventory, const range_set *keys, range_set *out);
