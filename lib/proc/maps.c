#include "proc/maps.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#define LARGEST_STACK_GUARD MIB

/* "start-end rwxp offset major:minor inode   path". The path is left in the line. */
static bool parse_mapping(char *line, struct mapping *out)
{
    char *next;
    *out = (struct mapping){.start = strtoull(line, &next, 16)};
    if (*next != '-')
        return false;
    out->end = strtoull(next + 1, &next, 16);
    if (strnlen(next, 6) < 6)
        return false;
    out->readable = next[1] == 'r';
    out->writable = next[2] == 'w';
    out->executable = next[3] == 'x';
    out->shared = next[4] == 's';
    out->offset = strtoull(next + 5, &next, 16);
    const unsigned major = (unsigned)strtoul(next, &next, 16);
    if (*next != ':')
        return false;
    out->device = makedev(major, (unsigned)strtoul(next + 1, &next, 16));
    out->inode = strtoull(next, &next, 10);
    next += strspn(next, " ");
    out->path = *next ? next : NULL;
    return true;
}

bool proc_read_mappings(const struct proc *proc, struct arena *arena, mapping_list *out)
{
    AUTO_FREE char *text = proc_read_entry(proc, "maps");
    out->count = 0;
    char *rest = text;
    for (char *line; (line = strsep(&rest, "\n"));) {
        struct mapping mapping;
        if (!parse_mapping(line, &mapping))
            continue;
        /* While the process runs, a mapping that has grown can be listed again. */
        while (out->count && VEC_LAST(out)->end > mapping.start)
            out->count--;
        mapping.path = proc_mapped_path(proc, &mapping, arena);
        VEC_PUSH(out, mapping);
    }
    return out->count > 0;
}

static bool is_named(const struct mapping *mapping, const char *path)
{
    return mapping->path && strcmp(mapping->path, path) == 0;
}

bool mapping_is_anonymous(const struct mapping *mapping)
{
    return !mapping->device || !mapping->path ||
           (!mapping->shared &&
            (is_named(mapping, "/anon_hugepage (deleted)") || is_named(mapping, "/dev/zero")));
}

bool mapping_is_deleted(const struct mapping *mapping)
{
    return mapping->path && (fnmatch("* (deleted)", mapping->path, 0) == 0 ||
                             starts_with(mapping->path, "[anon_shmem:"));
}

bool mapping_is_vdso(const struct mapping *mapping)
{
    return is_named(mapping, "[vdso]");
}

bool mapping_is_main_stack(const struct mapping *mapping)
{
    return is_named(mapping, "[stack]");
}

bool mapping_looks_like_stack(const struct mapping *mapping, const struct mapping *below)
{
    const bool guarded = below && below->end == mapping->start && !mapping_is_accessible(below) &&
                         below->end - below->start <= LARGEST_STACK_GUARD;
    return mapping_is_main_stack(mapping) || (guarded && mapping->writable && !mapping->device);
}

struct page_counts {
    uint64_t held, shared;
};

static void count_pages(const char *line, struct page_counts *counts)
{
    const bool shared = starts_with(line, "Shared_");
    if (!shared && !starts_with(line, "Private_") && !starts_with(line, "Swap:"))
        return;
    const uint64_t size = strtoull(line + strcspn(line, " "), NULL, 10);
    counts->held += size;
    counts->shared += shared ? size : 0;
}

static void add_traits(struct mapping_traits *traits, struct range range, struct page_counts counts,
                       const char *flags)
{
    if (strstr(flags, " dd"))
        ranges_add(&traits->dont_dump, range.start, range.end);
    if (strstr(flags, " io") || strstr(flags, " pf"))
        ranges_add(&traits->device, range.start, range.end);
    if (strstr(flags, " ht"))
        ranges_add(&traits->huge, range.start, range.end);
    if (counts.shared)
        ranges_add(&traits->forked, range.start, range.end);
    if (!counts.held)
        ranges_add(&traits->empty, range.start, range.end);
}

void proc_read_traits(const struct proc *proc, struct mapping_traits *traits)
{
    /* By the line: with many mappings the whole text is tens of megabytes. */
    const int fd = proc_open_entry(proc, "smaps", O_RDONLY);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (!file)
        return;
    AUTO_FREE char *line = NULL;
    struct range range = {0};
    struct page_counts counts = {0};
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        struct mapping mapping;
        if (parse_mapping(line, &mapping)) {
            range = (struct range){mapping.start, mapping.end};
            counts = (struct page_counts){0};
        } else if (starts_with(line, "VmFlags:")) {
            add_traits(traits, range, counts, line);
        } else {
            count_pages(line, &counts);
        }
    }
    fclose(file);
    ranges_normalize(&traits->dont_dump);
    ranges_normalize(&traits->device);
    ranges_normalize(&traits->huge);
    ranges_normalize(&traits->forked);
    ranges_normalize(&traits->empty);
}

void mapping_traits_free(struct mapping_traits *traits)
{
    VEC_FREE(&traits->dont_dump);
    VEC_FREE(&traits->device);
    VEC_FREE(&traits->huge);
    VEC_FREE(&traits->forked);
    VEC_FREE(&traits->empty);
}
