/* The files behind a process's mappings, each opened once. Reading them faults nothing in. */
#pragma once

#include "base/intern.h"
#include "base/ranges.h"
#include "proc/proc.h"

struct mapped_file {
    uint32_t number;
    int fd;         /* -1 if it cannot be opened. */
    uint32_t magic; /* Its first bytes. */
    range_set extents;
    bool has_extents;
};

/* Zeroed means empty. */
struct mapped_files {
    struct intern numbers;
    VEC(struct mapped_file *) all;
};

/* For a mapping that has a file. The result never moves. */
struct mapped_file *mapped_files_find(struct mapped_files *files, const struct proc *proc,
                                      const struct mapping *mapping);
/* The pages of the file that hold data, as offsets. They are sought once, until forgotten. */
const range_set *mapped_file_extents(struct mapped_file *file, uint64_t page_size);
/* For a new inventory, since the files may have grown. */
void mapped_files_forget_extents(struct mapped_files *files);
void mapped_files_free(struct mapped_files *files);
