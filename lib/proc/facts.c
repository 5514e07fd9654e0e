/* What /proc says about a process and its threads. */
#include "proc/proc.h"
#include "proc/text.h"

#include <fcntl.h>

enum { MAX_COMMAND_LINE = 256, MAX_AUXV = 4096, STAT_PPID = 4, STAT_START_STACK = 28 };

/* A line such as NSpid has one id for each level of pid namespace, the innermost last. */
struct inner_id {
    int32_t id;
    unsigned depth;
};

static struct inner_id read_inner_id(const char *status, const char *key)
{
    struct inner_id inner = {0};
    char *end;
    for (const char *next = proc_text_field(status, key);; next = end + 1) {
        inner.id = (int32_t)strtol(next, &end, 10);
        inner.depth++;
        if (*end != '\t')
            return inner;
    }
}

static const char *read_name(const struct proc *proc, struct arena *arena, int32_t tid)
{
    AUTO_FREE char *name = proc_text_read(proc->directory, "task/%d/comm", tid);
    return name && *name ? arena_string(arena, name, strlen(name) - 1) : NULL;
}

/* task/TID/children would be quicker, but not every kernel has it. */
void proc_list_parents(pid_list *out)
{
    proc_list_pids(out);
    VEC_EACH (pid, out) {
        AUTO_FREE char *stat = proc_text_read(AT_FDCWD, "/proc/%d/stat", *pid);
        *pid = (int32_t)proc_text_stat_field(stat, STAT_PPID);
    }
}

int32_t proc_count_children(int32_t pid, const pid_list *parents)
{
    pid_list listed = {0};
    if (!parents) {
        proc_list_parents(&listed);
        parents = &listed;
    }
    int32_t count = 0;
    VEC_EACH (parent, parents)
        count += *parent == pid;
    VEC_FREE(&listed);
    return count;
}

void proc_read_facts(const struct proc *proc, struct arena *arena, struct proc_facts *out)
{
    AUTO_FREE char *status = proc_text_read(proc->directory, "status");
    const int32_t ppid = (int32_t)proc_text_number(status, "PPid:", 10);
    AUTO_FREE char *parent_status = proc_text_read(AT_FDCWD, "/proc/%d/status", ppid);
    AUTO_FREE char *stat = proc_read_entry(proc, "stat");
    const struct inner_id self = read_inner_id(status, "NSpid:");
    const struct inner_id parent = read_inner_id(parent_status, "NSpid:");
    *out = (struct proc_facts){
        .inner_pid = proc->nested ? self.id : proc->pid,
        .inner_ppid = parent.depth == self.depth ? parent.id : 0,
        .inner_group = read_inner_id(status, "NSpgid:").id,
        .inner_session = read_inner_id(status, "NSsid:").id,
        .ppid = ppid,
        .uid = (uint32_t)proc_text_number(status, "Uid:", 10),
        .gid = (uint32_t)proc_text_number(status, "Gid:", 10),
        .start_stack = proc_text_stat_field(stat, STAT_START_STACK),
        .name = read_name(proc, arena, proc->pid),
        .auxv = proc_read_beginning(proc, "auxv", arena_alloc(arena, MAX_AUXV), MAX_AUXV),
        .command_line = proc_read_beginning(proc, "cmdline", arena_alloc(arena, MAX_COMMAND_LINE),
                                            MAX_COMMAND_LINE),
    };
}

struct thread proc_describe_thread(const struct proc *proc, struct arena *arena, int32_t tid)
{
    struct thread thread = {.tid = tid,
                            .host_tid = tid,
                            .name = read_name(proc, arena, tid),
                            .no_registers = "the pause ended before it stopped"};
    if (proc->nested) {
        AUTO_FREE char *status = proc_text_read(proc->directory, "task/%d/status", tid);
        thread.tid = read_inner_id(status, "NSpid:").id;
    }
    return thread;
}

void proc_read_threads(const struct proc *proc, struct arena *arena, thread_list *out)
{
    pid_list tids = {0};
    proc_list_tids(proc, &tids);
    VEC_EACH (tid, &tids)
        VEC_PUSH(out, proc_describe_thread(proc, arena, *tid));
    VEC_FREE(&tids);
}
