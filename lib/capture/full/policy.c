#include "capture/full/policy.h"

#include "base/ranges.h"

#include <fnmatch.h>

/* The bits of coredump_filter. */
enum {
    ANONYMOUS_PRIVATE = 1 << 0,
    ANONYMOUS_SHARED = 1 << 1,
    FILE_PRIVATE = 1 << 2,
    FILE_SHARED = 1 << 3,
    ELF_HEADERS = 1 << 4,
    HUGE_PRIVATE = 1 << 5,
    HUGE_SHARED = 1 << 6,
    DEFAULT_FILTER = ANONYMOUS_PRIVATE | ANONYMOUS_SHARED | ELF_HEADERS | HUGE_PRIVATE,
};

#define ELF_MAGIC UINT32_C(0x464c457f)
#define CLASS_ARCHIVE_MAGIC UINT32_C(0xf00baba0) /* CDS (cds.h); the last digit is the kind. */

void policy_init(struct policy *policy, const struct proc *proc, bool everything)
{
    AUTO_FREE char *filter = proc_read_entry(proc, "coredump_filter");
    *policy = (struct policy){.everything = everything,
                              .filter = filter ? strtoull(filter, NULL, 16) : DEFAULT_FILTER};
    proc_read_traits(proc, &policy->traits);
}

void policy_free(struct policy *policy)
{
    mapping_traits_free(&policy->traits);
    VEC_FREE(&policy->stack_pointers);
}

static bool allows(const struct policy *policy, uint64_t bit)
{
    return policy->everything || policy->filter & bit;
}

static bool is_huge(const struct policy *policy, const struct mapping *mapping)
{
    return ranges_cover(&policy->traits.huge, (struct range){mapping->start, mapping->end});
}

static bool allows_written(const struct policy *policy, const struct mapping *mapping)
{
    return allows(policy, is_huge(policy, mapping) ? HUGE_PRIVATE : ANONYMOUS_PRIVATE);
}

static bool path_is(const struct mapping *mapping, const char *pattern)
{
    return mapping->path && fnmatch(pattern, mapping->path, 0) == 0;
}

static bool is_heap_file(const struct mapping *mapping)
{
    return mapping->shared && is_java_heap_file(mapping->path);
}

enum treatment policy_treatment(const struct policy *policy, const struct mapping *mapping)
{
    const struct range range = {mapping->start, mapping->end};
    if (mapping_is_vdso(mapping))
        return TREAT_VDSO;
    if (mapping->start > INT64_MAX || ranges_cover(&policy->traits.device, range) ||
        path_is(mapping, "anon_inode:*") ||
        (!policy->everything && ranges_cover(&policy->traits.dont_dump, range)))
        return TREAT_SKIP;
    if (mapping_is_anonymous(mapping))
        return allows_written(policy, mapping) ? TREAT_ANONYMOUS : TREAT_SKIP;
    if (!mapping->shared)
        return TREAT_PRIVATE_FILE;
    const uint64_t bit = is_huge(policy, mapping)      ? HUGE_SHARED
                         : mapping_is_deleted(mapping) ? ANONYMOUS_SHARED
                                                       : FILE_SHARED;
    /* A JVM that turns this bit on means its class archive, not its 100 MiB of class files. */
    const bool jdk_modules =
        !policy->everything && !mapping->writable && path_is(mapping, "*/lib/modules");
    /* The JVM's counters tell the decoder whether a collection is under way. */
    const bool needed = is_heap_file(mapping) || path_is(mapping, "*/hsperfdata_*/[0-9]*");
    return needed || (allows(policy, bit) && !jdk_modules) ? TREAT_SHARED : TREAT_SKIP;
}

/* What a reader with no JDK needs: class names and methods, and the VM's strings and vtables.
 * Old linkers put read-only data in one segment with the code. */
static bool is_vm_data(const struct mapping *mapping, const struct mapped_file *file)
{
    return (file->magic & ~UINT32_C(0xf)) == CLASS_ARCHIVE_MAGIC ||
           (is_libjvm(mapping->path) && (!mapping->executable || mapping->offset == 0));
}

enum file_extent policy_file_extent(const struct policy *policy, const struct mapping *mapping,
                                    const struct mapped_file *file, bool written)
{
    if (written && allows_written(policy, mapping))
        return FILE_WHOLE;
    if (!mapping_is_accessible(mapping))
        return FILE_NOTHING;
    if (policy->everything || is_vm_data(mapping, file) ||
        (mapping_is_deleted(mapping) && allows(policy, ANONYMOUS_PRIVATE)))
        return FILE_WHOLE;
    /* As with gcore, a debugger takes unchanged code from the module's file. */
    const bool is_elf = file->magic == ELF_MAGIC;
    if (allows(policy, FILE_PRIVATE) && !is_elf)
        return FILE_WHOLE;
    const bool may_be_elf = is_elf || file->fd < 0;
    return may_be_elf && mapping->offset == 0 && allows(policy, ELF_HEADERS | FILE_PRIVATE)
               ? FILE_FIRST_PAGE
               : FILE_NOTHING;
}

static bool is_stack(const struct policy *policy, const struct mapping *mapping,
                     const struct mapping *below)
{
    const range_set *pointers = &policy->stack_pointers;
    if (pointers->count)
        return VEC_COUNT_UP_TO(pointers, end, mapping->start) !=
               VEC_COUNT_UP_TO(pointers, end, mapping->end);
    return mapping_looks_like_stack(mapping, below);
}

enum rank policy_rank(const struct policy *policy, const struct mapping *mapping,
                      const struct mapping *below)
{
    if (is_heap_file(mapping) ||
        (mapping->start < policy->java_heap.end && mapping->end > policy->java_heap.start))
        return RANK_HEAP;
    return is_stack(policy, mapping, below) ? RANK_STACK : RANK_OTHER;
}
