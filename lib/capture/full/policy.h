/* Which mappings a full core holds, and in what order. */
#pragma once

#include "capture/full/mapped_files.h"
#include "proc/maps.h"

/* The most useful first. */
enum rank { RANK_STACK, RANK_OTHER, RANK_HEAP, RANK_COUNT };

struct policy {
    bool everything; /* gcore's -a. */
    uint64_t filter; /* coredump_filter. */
    struct mapping_traits traits;
    struct range java_heap;
    range_set stack_pointers; /* Once they are known. */
};

enum treatment {
    TREAT_SKIP,
    TREAT_VDSO,
    TREAT_ANONYMOUS,    /* A page that is absent is zero. */
    TREAT_PRIVATE_FILE, /* A page that was never written is the file's. */
    TREAT_SHARED,       /* Every page is the file's, whether or not this process has touched it. */
};

enum file_extent { FILE_NOTHING, FILE_FIRST_PAGE, FILE_WHOLE };

/* Reads coredump_filter and smaps, so never call it in a pause. */
void policy_init(struct policy *policy, const struct proc *proc, bool everything);
void policy_free(struct policy *policy);

/* Follows the kernel's vma_dump_size (fs/coredump.c), but keeps what a JVM's report needs. */
enum treatment policy_treatment(const struct policy *policy, const struct mapping *mapping);
/* How much to keep of a private file mapping. `written`: it has pages of its own. */
enum file_extent policy_file_extent(const struct policy *policy, const struct mapping *mapping,
                                    const struct mapped_file *file, bool written);
/* `below` is the mapping before it, or NULL. */
enum rank policy_rank(const struct policy *policy, const struct mapping *mapping,
                      const struct mapping *below);
