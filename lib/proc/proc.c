#include "proc/proc.h"

#include "io/file.h"
#include "proc/handles.h"
#include "proc/refusal.h"
#include "proc/text.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>

enum { PIECES_PER_CALL = 128 };

/* Takes over the descriptor. */
static DIR *open_listing(int fd)
{
    return fd < 0 ? NULL : fdopendir(fd);
}

static void list_numbered(int directory, const char *name, pid_list *out)
{
    out->count = 0;
    DIR *listing = open_listing(openat(directory, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const int32_t number = (int32_t)strtol(entry->d_name, NULL, 10);
        if (number > 0)
            VEC_PUSH(out, number);
    }
    closedir(listing);
}

void proc_list_tids(const struct proc *proc, pid_list *out)
{
    list_numbered(proc->directory, "task", out);
}

/* Of a status file. A process whose main thread has exited shows no memory, but has threads. */
static bool runs_user_code(const char *status)
{
    return *proc_text_field(status, "VmSize:") || proc_text_number(status, "Threads:", 10) > 1;
}

void proc_list_pids(pid_list *out)
{
    list_numbered(AT_FDCWD, "/proc", out);
}

static bool has_address_space(const struct proc *proc, int32_t tid)
{
    char path[64], first;
    snprintf(path, sizeof path, "task/%d/exe", tid);
    return readlinkat(proc->directory, path, &first, 1) > 0;
}

int32_t proc_live_tid(const struct proc *proc)
{
    if (has_address_space(proc, proc->pid))
        return proc->pid;
    AUTO_VEC pid_list tids = {0};
    proc_list_tids(proc, &tids);
    int32_t found = 0;
    for (size_t i = 0; i < tids.count && !found; i++)
        if (has_address_space(proc, tids.items[i]))
            found = tids.items[i];
    return found;
}

int proc_open_entry(const struct proc *proc, const char *name, int flags)
{
    if (proc->handles)
        return proc_handles_entry(proc->handles, name);
    /* Unlike task/TID, the unlisted /proc/TID has every entry that a process has. */
    AUTO_FREE char *path = xasprintf("/proc/%d/%s", proc_live_tid(proc), name);
    return open(path, flags | O_CLOEXEC);
}

char *proc_read_entry(const struct proc *proc, const char *name)
{
    return proc_text_take(proc_open_entry(proc, name, O_RDONLY));
}

struct span proc_read_beginning(const struct proc *proc, const char *name, uint8_t *out,
                                size_t limit)
{
    AUTO_CLOSE const int fd = proc_open_entry(proc, name, O_RDONLY);
    return (struct span){out, file_read_at(fd, 0, out, limit)};
}

DIR *proc_open_listing(const struct proc *proc, const char *name)
{
    return open_listing(proc_open_entry(proc, name, O_RDONLY | O_DIRECTORY));
}

static const struct arch *find_arch(const struct proc *proc)
{
    AUTO_CLOSE const int executable = proc_open_entry(proc, "exe", O_RDONLY);
    Elf32_Ehdr header; /* Both classes agree up to e_machine. */
    if (executable < 0 || read(executable, &header, sizeof header) != sizeof header)
        return NULL;
    return arch_find(header.e_machine, header.e_ident[EI_CLASS]);
}

static bool proc_shows_our_namespace(void)
{
    char self[16] = "";
    return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

/* Unlike `proc_live_tid`, this needs no right to trace the process. */
static bool is_exiting(const struct proc *proc)
{
    AUTO_VEC pid_list tids = {0};
    proc_list_tids(proc, &tids);
    VEC_EACH (tid, &tids) {
        AUTO_FREE char *status = proc_text_read(proc->directory, "task/%d/status", *tid);
        if (*proc_text_field(status, "VmSize:"))
            return false;
    }
    return true;
}

static bool attach(struct proc *proc, const char *status, struct error *error)
{
    if (proc->pid == getpid())
        return error_set(error, "process %d is this program; give the pid of another", proc->pid);
    if (!runs_user_code(status))
        return error_set(
            error, "process %d is %s, so it has no memory to read; check the pid", proc->pid,
            *proc_text_field(status, "State:") == 'Z' ? "a zombie" : "a kernel thread or exiting");
    AUTO_FREE char *path = xasprintf("/proc/%d", proc->pid);
    proc->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    proc->memory = proc_open_entry(proc, "mem", O_RDONLY);
    if (proc->memory < 0 && is_exiting(proc))
        return proc_explain_loss(proc, error);
    if (proc->memory < 0 || proc_text_number(status, "TracerPid:", 10))
        return proc_explain_refusal(proc->pid, proc->pid, error);
    proc->arch = find_arch(proc);
    return proc->arch || error_set(error,
                                   "process %d runs no readable x86-64, aarch64 or i386 program; "
                                   "try gdb's gcore",
                                   proc->pid);
}

bool proc_open(struct proc *proc, int32_t pid, struct error *error)
{
    *proc = (struct proc){.directory = -1, .memory = -1, .page_size = (uint64_t)getpagesize()};
    if (!proc_shows_our_namespace())
        return error_set(error, "/proc is missing or belongs to another pid namespace; "
                                "mount it: mount -t proc proc /proc");
    AUTO_FREE char *status = proc_text_read(AT_FDCWD, "/proc/%d/status", pid);
    if (!status)
        return proc_explain_refusal(pid, pid, error);
    proc->pid = (int32_t)proc_text_number(status, "Tgid:", 10);
    const char *ids = proc_text_field(status, "NSpid:");
    proc->nested = ids[strcspn(ids, "\t\n")] == '\t';
    if (attach(proc, status, error))
        return true;
    proc_close(proc);
    return false;
}

void proc_close(struct proc *proc)
{
    proc_handles_close(proc->handles);
    proc->handles = NULL;
    close_pointee(&proc->directory);
    close_pointee(&proc->memory);
    proc->directory = proc->memory = -1;
}

bool proc_check_unchanged(const struct proc *proc, struct error *error)
{
    uint8_t probe; /* In an address space that is gone, even a bad address gives no error. */
    return pread(proc->memory, &probe, 1, 0) != 0 || proc_explain_loss(proc, error);
}

bool proc_explain_loss(const struct proc *proc, struct error *error)
{
    return error_set(error, "process %d exited or ran another program during the capture",
                     proc->pid);
}

size_t proc_read(const struct proc *proc, uint64_t address, void *out, size_t size)
{
    if (address > INT64_MAX)
        return 0;
    const ssize_t got = pread(proc->memory, out, size, (off_t)address);
    return (size_t)MAX(got, 0);
}

/* Returns how many of the leading pieces are done; at least one. */
static size_t read_leading_pieces(const struct proc *proc, struct proc_piece *pieces, size_t count)
{
    struct iovec local[PIECES_PER_CALL] = {0}, remote[PIECES_PER_CALL] = {0};
    for (size_t i = 0; i < count; i++) {
        local[i] = (struct iovec){pieces[i].out, pieces[i].size};
        remote[i] = (struct iovec){(void *)(uintptr_t)pieces[i].address, pieces[i].size};
    }
    const ssize_t got =
        proc->handles ? 0 : process_vm_readv(proc->pid, local, count, remote, count, 0);
    size_t left = (size_t)MAX(got, 0);
    for (size_t i = 0; i < count; i++) {
        struct proc_piece *piece = &pieces[i];
        if (left < piece->size) {
            /* The fast call refuses protected pages, and a process without its main thread. */
            piece->copied = left + proc_read(proc, piece->address + left,
                                             (uint8_t *)piece->out + left, piece->size - left);
            return i + 1;
        }
        piece->copied = piece->size;
        left -= piece->size;
    }
    return count;
}

void proc_read_pieces(const struct proc *proc, struct proc_piece *pieces, size_t count)
{
    for (size_t done = 0; done < count;)
        done += read_leading_pieces(proc, pieces + done, MIN(count - done, PIECES_PER_CALL));
}

/* What /proc says about a process and its threads. */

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
    AUTO_VEC pid_list listed = {0};
    if (!parents) {
        proc_list_parents(&listed);
        parents = &listed;
    }
    int32_t count = 0;
    VEC_EACH (parent, parents)
        count += *parent == pid;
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

struct thread proc_unstopped_thread(int32_t tid, int32_t host_tid, const char *name)
{
    return (struct thread){.tid = tid,
                           .host_tid = host_tid,
                           .name = name,
                           .no_registers = "the pause ended before it stopped"};
}

struct thread proc_describe_thread(const struct proc *proc, struct arena *arena, int32_t tid)
{
    struct thread thread = proc_unstopped_thread(tid, tid, read_name(proc, arena, tid));
    if (proc->nested) {
        AUTO_FREE char *status = proc_text_read(proc->directory, "task/%d/status", tid);
        thread.tid = read_inner_id(status, "NSpid:").id;
    }
    return thread;
}

void proc_read_threads(const struct proc *proc, struct arena *arena, thread_list *out)
{
    AUTO_VEC pid_list tids = {0};
    proc_list_tids(proc, &tids);
    VEC_EACH (tid, &tids)
        VEC_PUSH(out, proc_describe_thread(proc, arena, *tid));
}

/* Opening the files of a process that may live in another root, and may be hostile. */

/* 0 matches anything. */
struct file_identity {
    uint64_t device, inode;
};

/* Takes over `handle`, an O_PATH descriptor: opening a device or a FIFO may block or act. */
static int open_if_regular(int handle, struct file_identity wanted)
{
    AUTO_CLOSE const int held = handle;
    struct stat status;
    if (held < 0 || fstat(held, &status) != 0 || !S_ISREG(status.st_mode) ||
        (wanted.device && wanted.device != status.st_dev) ||
        (wanted.inode && wanted.inode != status.st_ino))
        return -1;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", held);
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static int open_in_root(const struct proc *proc, const char *path, struct file_identity wanted)
{
    AUTO_FREE char *entry = xasprintf("root%s", path);
    return open_if_regular(proc_open_entry(proc, entry, O_PATH), wanted);
}

/* Without privileges, this is the only way to a deleted file or a memfd. */
static int open_among_descriptors(const struct proc *proc, const struct mapping *mapping)
{
    DIR *listing = proc_open_listing(proc, "fd");
    if (!listing)
        return -1;
    const int directory = dirfd(listing);
    int fd = -1;
    for (const struct dirent *entry; fd < 0 && (entry = readdir(listing));) {
        char path[PATH_MAX] = "";
        if (readlinkat(directory, entry->d_name, path, sizeof path - 1) > 0 &&
            strcmp(path, mapping->path) == 0)
            fd = open_if_regular(openat(directory, entry->d_name, O_PATH | O_CLOEXEC),
                                 (struct file_identity){.inode = mapping->inode});
    }
    closedir(listing);
    return fd;
}

static int open_link(const struct proc *proc, const struct mapping *mapping, int flags)
{
    char entry[64];
    snprintf(entry, sizeof entry, "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    return proc_open_entry(proc, entry, O_PATH | flags);
}

const char *proc_mapped_path(const struct proc *proc, const struct mapping *mapping,
                             struct arena *arena)
{
    /* maps writes a line break like this, and leaves a backslash as it is. */
    if (mapping->path && strstr(mapping->path, "\\012")) {
        AUTO_CLOSE const int link = open_link(proc, mapping, O_NOFOLLOW);
        char path[PATH_MAX];
        const ssize_t length = readlinkat(link, "", path, sizeof path);
        if (length > 0)
            return arena_string(arena, path, (size_t)length);
    }
    return arena_strdup(arena, mapping->path);
}

int proc_open_mapped(const struct proc *proc, const struct mapping *mapping)
{
    if (!mapping->device || !mapping->path)
        return -1;
    if (proc->handles)
        return proc_handles_mapped(proc->handles, mapping);
    /* On overlayfs and btrfs, maps and stat name different devices for one file. */
    const struct file_identity by_inode = {.inode = mapping->inode};
    const struct file_identity exactly = {mapping->device, mapping->inode};
    int fd = open_if_regular(open_link(proc, mapping, 0), by_inode);
    if (fd >= 0 || *mapping->path != '/' || !mapping->inode)
        return fd;
    fd = open_in_root(proc, mapping->path, by_inode);
    if (fd < 0) /* After a chroot, maps gives the path from our root. */
        fd = open_if_regular(open(mapping->path, O_PATH | O_CLOEXEC), exactly);
    if (fd < 0)
        fd = open_if_regular(proc_open_entry(proc, "exe", O_PATH), exactly);
    return fd < 0 ? open_among_descriptors(proc, mapping) : fd;
}
