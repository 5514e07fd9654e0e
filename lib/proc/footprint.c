#include "proc/footprint.h"

#include "proc/maps.h"
#include "proc/text.h"

#include <fcntl.h>

/* Without PAGEMAP_SCAN, an entry is read for each page. This much takes some seconds. */
#define VAST_ADDRESS_SPACE (1024 * GIB)

struct line_name {
    enum figure figure;
    const char *key;
};

static void read_lines(const struct proc *proc, const char *entry, const struct line_name *names,
                       uint64_t unit, struct figures *out)
{
    AUTO_FREE char *text = proc_read_entry(proc, entry);
    for (; names->key; names++)
        if (*proc_text_field(text, names->key))
            figures_set(out, names->figure, proc_text_number(text, names->key, 10) * unit);
}

static uint64_t accessible_size(const mapping_list *mappings)
{
    uint64_t size = 0;
    VEC_EACH (mapping, mappings)
        size += mapping_is_accessible(mapping) ? mapping->end - mapping->start : 0;
    return size;
}

static void find_resident(const struct proc *proc, const struct pagemap *pagemap,
                          const mapping_list *mappings, range_set *out)
{
    struct mapping_traits traits = {0};
    /* smaps tells which mappings to skip, but reading it delays the process. */
    if (!pagemap->can_scan && accessible_size(mappings) > VAST_ADDRESS_SPACE)
        proc_read_traits(proc, &traits);
    VEC_EACH (mapping, mappings) {
        const struct range range = {mapping->start, mapping->end};
        if (mapping_is_accessible(mapping) && mapping->start <= INT64_MAX &&
            !ranges_cover(&traits.empty, range))
            pagemap_find(pagemap, range, PAGES_RESIDENT, out);
    }
    ranges_normalize(out);
    mapping_traits_free(&traits);
}

void proc_read_footprint(const struct proc *proc, const struct pagemap *pagemap,
                         const mapping_list *mappings, struct footprint *out)
{
    static const struct line_name STATUS[] = {{FIGURE_RSS, "VmRSS:"},
                                              {FIGURE_RSS_PEAK, "VmHWM:"},
                                              {FIGURE_SWAP, "VmSwap:"},
                                              {FIGURE_HUGE_PAGES, "HugetlbPages:"},
                                              {FIGURE_PAGE_TABLES, "VmPTE:"},
                                              {FIGURE_ADDRESS_SPACE, "VmSize:"},
                                              {0}};
    static const struct line_name LIMITS[] = {{FIGURE_DESCRIPTOR_LIMIT, "Max open files"},
                                              {FIGURE_USER_THREAD_LIMIT, "Max processes"},
                                              {FIGURE_ADDRESS_SPACE_LIMIT, "Max address space"},
                                              {0}};
    *out = (struct footprint){0};
    find_resident(proc, pagemap, mappings, &out->resident);
    read_lines(proc, "status", STATUS, KIB, &out->figures);
    read_lines(proc, "limits", LIMITS, 1, &out->figures);
    AUTO_FREE char *most_mappings = proc_text_read(AT_FDCWD, "/proc/sys/vm/max_map_count");
    if (most_mappings)
        figures_set(&out->figures, FIGURE_MAPPING_LIMIT, strtoull(most_mappings, NULL, 10));
    VEC_EACH (mapping, mappings)
        if (!out->break_start && mapping->path && strcmp(mapping->path, "[heap]") == 0)
            out->break_start = mapping->start;
    proc_read_cgroup(proc, &out->figures);
    proc_count_descriptors(proc, &out->figures);
    /* A process that ended meanwhile has left only a part of its pages. */
    struct error error;
    if (!proc_check_unchanged(proc, &error)) {
        VEC_FREE(&out->resident);
        *out = (struct footprint){0};
    }
}
