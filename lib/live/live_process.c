#include "live/live_process.h"

#include "base/text.h"
#include "format/footprint_text.h"
#include "proc/footprint.h"
#include "proc/handles.h"
#include "process/module_list.h"

struct process {
    struct proc proc;
    struct proc_facts facts;
    struct pagemap pagemap;
    struct pages *pages;
};

const struct proc *process_proc(const struct target *target)
{
    return &((const struct process *)target->source)->proc;
}

bool process_is_dying(const struct target *target)
{
    return process_proc(target)->handles != NULL;
}

const struct proc_facts *process_facts(const struct target *target)
{
    return &((const struct process *)target->source)->facts;
}

const struct pagemap *process_pagemap(const struct target *target)
{
    return &((const struct process *)target->source)->pagemap;
}

struct pages *process_pages(const struct target *target)
{
    return ((const struct process *)target->source)->pages;
}

static void close_process(void *source)
{
    struct process *process = source;
    pages_free(process->pages);
    pagemap_close(&process->pagemap);
    proc_close(&process->proc);
    free(process);
}

static int open_mapped(void *context, const struct mapping *mapping)
{
    return proc_open_mapped(&((const struct process *)context)->proc, mapping);
}

void process_discover_modules(struct target *target)
{
    const struct module_sources sources = {
        .memory = target->memory, .open_mapped = open_mapped, .context = target->source};
    modules_discover(target, &sources);
}

void process_record_footprint(struct target *target)
{
    struct footprint footprint;
    AUTO_VEC byte_buffer text = {0};
    proc_read_footprint(process_proc(target), process_pagemap(target), &target->mappings,
                        &footprint);
    footprint_encode(&footprint, &text);
    target->footprint =
        (struct span){arena_copy(&target->arena, text.items, text.count), text.count};
    VEC_FREE(&footprint.resident);
}

static void warn_of_runners(struct target *target)
{
    size_t count = 0;
    int32_t first = 0;
    VEC_EACH (thread, &target->threads)
        if (thread->ran_in_pause && !count++)
            first = thread->tid;
    if (count)
        diagnostics_warn(
            &target->diagnostics,
            "%zu of the threads, such as %d, may have run during the pause, since a stop "
            "would have cut a write or a receive short; for one instant, capture from "
            "where perf_event_open is allowed, such as the host",
            count, first);
}

void process_warn_of_gaps(struct target *target, bool out_of_room)
{
    const struct capture_note *note = &target->capture;
    if (note->stale_bytes)
        diagnostics_warn(
            &target->diagnostics,
            "the pause ended early, so %s of memory is as copied before the pause; raise "
            "--max-pause for a core of one instant",
            size_text(note->stale_bytes).text);
    if (out_of_room)
        diagnostics_warn(&target->diagnostics,
                         "some memory was not copied, for lack of room; capture from "
                         "outside the target's cgroup, or take a full core");
    else if (note->missing_bytes && note->kind == CAPTURE_STACKS)
        diagnostics_warn(&target->diagnostics,
                         "the pause ended before all memory was copied; raise --max-pause");
    else if (note->missing_bytes)
        diagnostics_warn(&target->diagnostics, "%s of memory is missing from the core; %s",
                         size_text(note->missing_bytes).text,
                         note->stale_bytes
                             ? "raise --max-pause"
                             : "it is unreadable, or it is shared memory or a deleted "
                               "file that only root can open");
    warn_of_runners(target);
    size_t count = 0;
    const struct thread *first = NULL;
    VEC_EACH (thread, &target->threads)
        if (thread->no_registers && !count++)
            first = thread;
    if (first)
        diagnostics_warn(&target->diagnostics,
                         "%zu of %zu threads have no registers; thread %d: %s", count,
                         target->threads.count, first->tid, first->no_registers);
}

static void adopt_facts(struct target *target, const struct process *process)
{
    const struct proc_facts *facts = &process->facts;
    target->arch = process->proc.arch;
    target->page_size = process->proc.page_size;
    target->auxv = facts->auxv;
    target->process = (struct process_identity){
        .pid = facts->inner_pid,
        .host_pid = process->proc.pid,
        .ppid = facts->inner_ppid,
        .child_count = -1,
        .name = facts->name,
        .arch = target->arch->name,
    };
    process_captured_now(&target->process);
}

static struct target *open_unread(int32_t pid, struct error *error)
{
    struct proc proc;
    if (!proc_open(&proc, pid, error))
        return NULL;
    struct process *process = xcalloc(1, sizeof *process);
    process->proc = proc;
    pagemap_open(&process->pagemap, &proc);
    struct target *target = xcalloc(1, sizeof *target);
    target->source = process;
    target->close_source = close_process;

    if (!proc_read_mappings(&process->proc, &target->arena, &target->mappings)) {
        proc_explain_loss(&proc, error);
        target_close(target);
        return NULL;
    }
    proc_read_facts(&process->proc, &target->arena, &process->facts);
    adopt_facts(target, process);
    proc_read_threads(&process->proc, &target->arena, &target->threads);
    process->pages = pages_create(&process->proc, &process->pagemap, &target->mappings);
    target->memory = pages_memory(process->pages);
    return target;
}

struct target *target_open_process(int32_t pid, struct error *error)
{
    struct target *target = open_unread(pid, error);
    if (target)
        process_discover_modules(target);
    return target;
}

struct target *target_open_dying(int32_t pid, struct error *error)
{
    struct target *target = open_unread(pid, error);
    if (target) {
        struct process *process = target->source;
        process->proc.handles = proc_handles_open(&process->proc, &target->mappings);
    }
    return target;
}
