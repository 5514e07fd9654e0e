/* The limits that a process's cgroups (v1 or v2) set for it, and how much of them is taken. */
#include "proc/footprint.h"
#include "proc/text.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>

#define MOUNT_POINT "sys/fs/cgroup"
/* v1 writes "no limit" as a number near 2^63. */
#define LARGEST_LIMIT (UINT64_C(1) << 62)

/* The process may have mounted anything in its own root, so only the kernel's files are opened. */
static char *read_file(const char *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    AUTO_CLOSE const int place = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct statfs system;
    if (place < 0 || fstatfs(place, &system) != 0 ||
        (system.f_type != CGROUP_SUPER_MAGIC && system.f_type != CGROUP2_SUPER_MAGIC))
        return NULL;
    return proc_text_read(AT_FDCWD, "/proc/self/fd/%d", place);
}

/* 0 for a missing file, and for each way to say that there is no limit. */
static uint64_t read_number(const char *folder, const char *name)
{
    AUTO_FREE char *text = read_file(folder, name);
    const uint64_t number = text ? strtoull(text, NULL, 10) : 0;
    return number < LARGEST_LIMIT ? number : 0;
}

static bool tighten(struct figures *figures, enum figure figure, uint64_t limit)
{
    const bool tighter = limit && (!figures->values[figure] || limit < figures->values[figure]);
    if (tighter)
        figures_set(figures, figure, limit);
    return tighter;
}

static void read_memory(const char *folder, struct figures *out)
{
    static const struct {
        const char *limit, *usage, *events, *inactive, *active;
    } VERSIONS[] = {
        {"memory.max", "memory.current", "memory.events", "inactive_file ", "active_file "},
        {"memory.limit_in_bytes", "memory.usage_in_bytes", "memory.oom_control",
         "total_inactive_file ", "total_active_file "},
    };
    for (size_t i = 0; i < ARRAY_SIZE(VERSIONS); i++) {
        const uint64_t used = read_number(folder, VERSIONS[i].usage);
        out->known[FIGURE_CGROUP_LIMIT] |= used > 0;
        if (!used || !tighten(out, FIGURE_CGROUP_LIMIT, read_number(folder, VERSIONS[i].limit)))
            continue;
        AUTO_FREE char *stat = read_file(folder, "memory.stat");
        AUTO_FREE char *events = read_file(folder, VERSIONS[i].events);
        figures_set(out, FIGURE_CGROUP_USED, used);
        figures_set(out, FIGURE_CGROUP_CACHE,
                    proc_text_number(stat, VERSIONS[i].inactive, 10) +
                        proc_text_number(stat, VERSIONS[i].active, 10));
        figures_set(out, FIGURE_CGROUP_KILLS, proc_text_number(events, "oom_kill ", 10));
    }
}

static void read_folder(const char *folder, struct figures *out)
{
    read_memory(folder, out);
    if (tighten(out, FIGURE_CGROUP_THREAD_LIMIT, read_number(folder, "pids.max")))
        figures_set(out, FIGURE_CGROUP_THREADS, read_number(folder, "pids.current"));
    AUTO_FREE char *max = read_file(folder, "cpu.max"); /* "QUOTA PERIOD" */
    const uint64_t quota = max ? strtoull(max, NULL, 10) : read_number(folder, "cpu.cfs_quota_us");
    const uint64_t period = max ? strtoull(max + strcspn(max, " "), NULL, 10)
                                : read_number(folder, "cpu.cfs_period_us");
    if (period)
        tighten(out, FIGURE_CGROUP_MILLICPUS, quota * 1000 / period);
}

static bool holds_process(const char *folder, int32_t pid)
{
    AUTO_FREE char *members = read_file(folder, "cgroup.procs");
    char *rest = members;
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (strtol(line, NULL, 10) == pid)
            return true;
    return false;
}

/* Reads the cgroup at `path` below `root` and its ancestors, whose limits hold too. False unless
 * the process is in it: in a container, the root is that container's cgroup. */
static bool read_ancestry(const char *root, const char *path, int32_t pid, struct figures *out)
{
    AUTO_FREE char *folder = xasprintf("%s%s", root, strcmp(path, "/") == 0 ? "" : path);
    if (!holds_process(folder, pid))
        return false;
    for (char *cut = folder + strlen(folder); cut; cut = strrchr(folder + strlen(root), '/')) {
        *cut = '\0';
        read_folder(folder, out);
    }
    return true;
}

/* Not cpuset or cpuacct: to list a cgroup's members takes milliseconds among many threads. */
static bool sets_limits(const char *controllers)
{
    AUTO_FREE char *list = xasprintf(",%s,", controllers);
    return strstr(list, ",memory,") || strstr(list, ",pids,") || strstr(list, ",cpu,");
}

/* A line is "id:controllers:path", and v2 has no controllers. */
static void read_hierarchy(char *line, int32_t pid, struct figures *out)
{
    strsep(&line, ":");
    const char *controllers = strsep(&line, ":");
    if (!line || (*controllers && !sets_limits(controllers)))
        return;
    AUTO_FREE char *ours = xasprintf("/" MOUNT_POINT "/%s", controllers);
    AUTO_FREE char *theirs = xasprintf("/proc/%d/root/" MOUNT_POINT "/%s", pid, controllers);
    if (!read_ancestry(ours, line, pid, out) && !read_ancestry(ours, "/", pid, out))
        read_ancestry(theirs, "/", pid, out);
}

void proc_read_cgroup(const struct proc *proc, struct figures *out)
{
    AUTO_FREE char *cgroups = proc_read_entry(proc, "cgroup");
    char *rest = cgroups;
    for (char *line; (line = strsep(&rest, "\n"));)
        read_hierarchy(line, proc->pid, out);
}
