#include "capture/pause/pause.h"

#include "hotspot/objects/collector.h"
#include "live/live_process.h"
#include "proc/text.h"
#include "ptrace/alarm.h"

/* The gap between two collections of a full heap can be well under a millisecond. */
#define POLL_INTERVAL_NS (NS_PER_MS / 20)
/* A collection is taken for stuck if the process gets less than a hundredth of a CPU for this long,
 * which is more than two periods of a CPU quota. */
#define STUCK_AFTER_NS (250 * NS_PER_MS)

enum { BLOCK_SIZE = 4096 };

/* Follows a running JVM's collector. The target's own memory is a cache, and so of no use here. */
struct watch {
    const struct proc *proc;
    struct target view;
    struct vm vm;
    uint64_t active_flag; /* The address of CollectedHeap::_is_stw_gc_active. */
    uint64_t deadline;
    bool gave_up, too_long;
    /* The search for a counter makes hundreds of reads in a few pages. */
    uint64_t block_address;
    bool has_block;
    uint8_t block[BLOCK_SIZE];
};

static size_t read_by_blocks(void *source, uint64_t address, void *out, size_t size)
{
    struct watch *watch = source;
    const uint64_t start = align_down(address, BLOCK_SIZE);
    if (size > BLOCK_SIZE - (address - start))
        return proc_read(watch->proc, address, out, size);
    if (!watch->has_block || watch->block_address != start)
        watch->has_block = proc_read(watch->proc, start, watch->block, BLOCK_SIZE) == BLOCK_SIZE;
    watch->block_address = start;
    if (!watch->has_block)
        return 0;
    memcpy(out, watch->block + (address - start), size);
    return size;
}

static void watch_init(struct watch *watch, const struct target *target,
                       const struct vm_tables *tables, int32_t max_wait_ms)
{
    *watch = (struct watch){.proc = process_proc(target), .view = *target};
    if (!tables || vm_tables_problem(tables) || max_wait_ms == NO_WAIT)
        return;
    watch->view.memory = (struct memory){read_by_blocks, watch, target->arch->word_size};
    vm_init(&watch->vm, &watch->view, tables, NULL);
    watch->active_flag = vm_at(&watch->vm, GC_ACTIVE, vm_get(&watch->vm, COLLECTED_HEAP, 0));
    watch->deadline = monotonic_ns() + (uint64_t)(max_wait_ms ?: DEFAULT_MAX_WAIT_MS) * NS_PER_MS;
}

static bool in_gc_pause(const struct watch *watch)
{
    uint8_t active = 0;
    return watch->active_flag && proc_read(watch->proc, watch->active_flag, &active, 1) && active;
}

static bool in_full_collection(struct watch *watch)
{
    if (!in_gc_pause(watch))
        return false;
    struct gc gc;
    watch->has_block = false;
    gc_read(&watch->vm, &gc);
    return gc.motion == GC_SLIDING;
}

/* Of all its threads; 0 if it is unknown. */
static uint64_t cpu_time_ns(const struct proc *proc)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(proc->pid, &clock) != 0 || clock_gettime(clock, &used) != 0)
        return 0;
    return (uint64_t)used.tv_sec * NS_PER_SECOND + (uint64_t)used.tv_nsec;
}

static bool is_stopped(const struct proc *proc)
{
    AUTO_FREE char *status = proc_read_entry(proc, "status");
    return *proc_text_field(status, "State:") == 'T';
}

/* Runs as the last thing before the stop, so that little of the gap is lost. */
static void await_gap(void *context)
{
    struct watch *watch = context;
    if (!in_full_collection(watch))
        return;
    watch->gave_up = is_stopped(watch->proc);
    uint64_t checked_at = monotonic_ns(), used = cpu_time_ns(watch->proc);
    while (!watch->gave_up && in_gc_pause(watch)) {
        const uint64_t now = monotonic_ns();
        watch->gave_up = watch->too_long = now >= watch->deadline;
        if (now - checked_at >= STUCK_AFTER_NS) {
            const uint64_t earlier = used;
            used = cpu_time_ns(watch->proc);
            watch->gave_up |= used && used - earlier < STUCK_AFTER_NS / 100;
            checked_at = now;
        }
        nanosleep(&(struct timespec){.tv_nsec = POLL_INTERVAL_NS}, NULL);
    }
}

bool pause_begin(struct pause *pause, struct target *target, const struct vm_tables *tables,
                 struct freeze_options options, int32_t max_wait_ms, struct error *error)
{
    *pause = (struct pause){0};
    if (process_is_dying(target))
        return true;
    struct watch watch;
    watch_init(&watch, target, tables, max_wait_ms);
    options.before_stop = await_gap;
    options.context = &watch;
    /* All stops share the limit, and the last gets at least half of it. */
    const uint32_t limit_ms = options.max_pause_ms ?: DEFAULT_MAX_PAUSE_MS;
    for (;;) {
        options.max_pause_ms =
            limit_ms - (uint32_t)MIN(pause->missed_ns / NS_PER_MS, (uint64_t)limit_ms / 2);
        pause->freeze = freeze_begin(watch.proc, &options, &target->arena, &target->threads, error);
        if (!pause->freeze)
            return false;
        if (!in_full_collection(&watch))
            return true;
        watch.too_long |= monotonic_ns() >= watch.deadline;
        if (watch.gave_up || watch.too_long || pause->missed_ns >= limit_ms * NS_PER_MS / 4)
            break;
        pause->missed_ns += freeze_end(pause->freeze);
    }
    if (watch.too_long)
        diagnostics_warn(&target->diagnostics,
                         "the JVM was still in a full collection when the wait for its end was "
                         "over; raise snapcore's --max-wait to capture the heap whole");
    return true;
}

uint64_t pause_end(struct pause *pause)
{
    return pause->missed_ns + (pause->freeze ? freeze_end(pause->freeze) : 0);
}
