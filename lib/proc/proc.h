/* A live process, through /proc. Nothing here stops it or changes it.
 *
 * Process and thread ids are those of our own pid namespace, unless they are called "inner". */
#pragma once

#include "arch/arch.h"
#include "base/arena.h"
#include "base/error.h"
#include "base/mapping.h"

#include <dirent.h>

typedef VEC(int32_t) pid_list;

struct proc {
    int32_t pid;
    int directory, memory; /* They stay with this process even if its pid is used again. */
    const struct arch *arch;
    uint64_t page_size;
    bool nested;                  /* It lives in a pid namespace below ours. */
    struct proc_handles *handles; /* Usually NULL: see proc/handles.h. */
};

/* Fails, with the cause and its remedy, for a process that we may not trace. `pid` may also name
 * one of its threads. After a failure there is nothing to close. */
bool proc_open(struct proc *proc, int32_t pid, struct error *error);
void proc_close(struct proc *proc);
/* Fails once the address space that was opened is gone, by exit or exec. */
bool proc_check_unchanged(const struct proc *proc, struct error *error);
/* Says that it is gone, and returns false. */
bool proc_explain_loss(const struct proc *proc, struct error *error);

/* Replaces `out` with every process, in order: kernel threads, zombies and our own too. */
void proc_list_pids(pid_list *out);
/* Replaces `out` with the parent of each process. */
void proc_list_parents(pid_list *out);
/* `parents` saves listing them for each of many processes; it may be NULL. */
int32_t proc_count_children(int32_t pid, const pid_list *parents);
/* Replaces `out` with the ids of the threads, oldest first. */
void proc_list_tids(const struct proc *proc, pid_list *out);
/* A thread that still has the address space: the main thread may have exited. 0 if none has. */
int32_t proc_live_tid(const struct proc *proc);
/* Opens an entry such as "maps" through such a thread. -1 on failure. */
int proc_open_entry(const struct proc *proc, const char *name, int flags);
/* Its whole text, which the caller frees; or NULL. */
char *proc_read_entry(const struct proc *proc, const char *name);
/* For an entry whose length the process chooses. */
struct span proc_read_beginning(const struct proc *proc, const char *name, uint8_t *out,
                                size_t limit);
/* An entry that is a folder. NULL on failure. */
DIR *proc_open_listing(const struct proc *proc, const char *name);

/* Strings and bytes live in the arena. */
struct proc_facts {
    int32_t inner_pid, inner_ppid, inner_group, inner_session;
    int32_t ppid;
    uint32_t uid, gid;
    uint64_t start_stack; /* Above it lie the arguments and the environment. */
    const char *name;
    struct span auxv;
    struct span command_line; /* Its beginning; each argument is terminated. */
};

/* A fact that cannot be read is 0, NULL or empty. */
void proc_read_facts(const struct proc *proc, struct arena *arena, struct proc_facts *out);

/* Appends every thread with its ids and name, but no registers. Call it before the pause: it takes
 * a while. */
void proc_read_threads(const struct proc *proc, struct arena *arena, thread_list *out);
/* The ids and name of one thread. */
struct thread proc_describe_thread(const struct proc *proc, struct arena *arena, int32_t tid);
/* A thread of which nothing else is known. */
struct thread proc_unstopped_thread(int32_t tid, int32_t host_tid, const char *name);

/* Replaces `out`; paths live in the arena. False if the process is gone. */
bool proc_read_mappings(const struct proc *proc, struct arena *arena, mapping_list *out);

/* A copy of the path that maps gave, with its escapes undone. */
const char *proc_mapped_path(const struct proc *proc, const struct mapping *mapping,
                             struct arena *arena);
/* The regular file behind a mapping, proven by its inode: also one that is deleted, or exists only
 * in the process's own root, where our privileges reach that far. -1 on failure. */
int proc_open_mapped(const struct proc *proc, const struct mapping *mapping);

/* Copies as many of the leading bytes as can be read, whatever their protection, and returns their
 * number. Like any read, it faults in a page that is absent. Safe on several threads. */
size_t proc_read(const struct proc *proc, uint64_t address, void *out, size_t size);

struct proc_piece {
    uint64_t address;
    void *out;
    size_t size;
    size_t copied; /* The result, as from `proc_read`. */
};

/* Many reads with few system calls, and faster by the byte. But a page that the process shares
 * with a forked relative becomes its own copy. */
void proc_read_pieces(const struct proc *proc, struct proc_piece *pieces, size_t count);
