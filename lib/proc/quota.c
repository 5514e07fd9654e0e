#include "proc/quota.h"

#include "base/text.h"
#include "proc/text.h"

#include <fcntl.h>
#include <sched.h>

/* File and key names, which differ between the two versions. */
struct memory_names {
    const char *limit, *usage;
    const char *inactive, *active, *dirty, *writeback;
};

static const struct memory_names memory_names[] = {
    {"memory.max", "memory.current", "inactive_file ", "active_file ", "file_dirty ",
     "file_writeback "},
    {"memory.high", "memory.current", "inactive_file ", "active_file ", "file_dirty ",
     "file_writeback "},
    {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file ", "total_active_file ",
     "total_dirty ", "total_writeback "},
};

/* 0 for a missing file, "max" and -1. */
static uint64_t read_number(const char *folder, const char *name)
{
    AUTO_FREE char *text = proc_text_read(AT_FDCWD, "%s/%s", folder, name);
    const int64_t number = text ? strtoll(text, NULL, 10) : 0;
    return (uint64_t)MAX(number, 0);
}

static void apply_memory(const char *folder, const struct memory_names *names,
                         struct own_limits *limits)
{
    const uint64_t limit = read_number(folder, names->limit);
    if (!limit)
        return;
    AUTO_FREE char *stat = proc_text_read(AT_FDCWD, "%s/memory.stat", folder);
    const uint64_t allowed = limit + proc_text_number(stat, names->inactive, 10) +
                             proc_text_number(stat, names->active, 10);
    const uint64_t used = read_number(folder, names->usage) +
                          proc_text_number(stat, names->dirty, 10) +
                          proc_text_number(stat, names->writeback, 10);
    limits->memory = MIN(limits->memory, allowed > used ? allowed - used : 0);
}

static void apply_quota(uint64_t quota, uint64_t period, struct own_limits *limits)
{
    if (quota && period)
        limits->cpus = (unsigned)MIN(limits->cpus, howmany(quota, period));
}

static void apply_folder(const char *folder, struct own_limits *limits)
{
    for (size_t i = 0; i < ARRAY_SIZE(memory_names); i++)
        apply_memory(folder, &memory_names[i], limits);
    apply_quota(read_number(folder, "cpu.cfs_quota_us"), read_number(folder, "cpu.cfs_period_us"),
                limits);
    AUTO_FREE char *max = proc_text_read(AT_FDCWD, "%s/cpu.max", folder); /* "QUOTA PERIOD" */
    if (max)
        apply_quota(strtoull(max, NULL, 10), strtoull(max + strcspn(max, " "), NULL, 10), limits);
}

/* A line of /proc/self/cgroup is "id:controllers:path". Every ancestor's limits hold too, and a
 * container may have its own cgroup mounted as the root. */
static void apply_hierarchy(char *line, struct own_limits *limits)
{
    strsep(&line, ":");
    const char *controllers = strsep(&line, ":");
    if (!line)
        return;
    for (char *cut = line + strlen(line); cut; cut = strrchr(line, '/')) {
        *cut = '\0';
        AUTO_FREE char *folder = xasprintf("/sys/fs/cgroup/%s%s", controllers, line);
        apply_folder(folder, limits);
    }
}

struct own_limits proc_own_limits(void)
{
    AUTO_FREE char *meminfo = proc_text_read(AT_FDCWD, "/proc/meminfo");
    cpu_set_t allowed;
    struct own_limits limits = {
        .memory = proc_text_number(meminfo, "MemAvailable:", 10) * KIB ?: UINT64_MAX,
        .cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (unsigned)CPU_COUNT(&allowed)
                                                                    : CPU_SETSIZE,
    };
    AUTO_FREE char *cgroups = proc_text_read(AT_FDCWD, "/proc/self/cgroup");
    char *rest = cgroups;
    for (char *line; (line = strsep(&rest, "\n"));)
        apply_hierarchy(line, &limits);
    return limits;
}

bool proc_memory_suffices(uint64_t headroom, uint64_t needed, struct error *error)
{
    return needed + MEMORY_RESERVE <= headroom ||
           error_set(
               error,
               "too little memory for a safe capture: it needs %s or more, and %s is left; capture "
               "from outside the process's cgroup",
               size_text(needed + MEMORY_RESERVE).text, size_text(headroom).text);
}
