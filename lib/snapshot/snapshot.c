/* The pause is short because it is rehearsed. A survey of the running process shows which pages
 * the decoder wants, and gives each a buffer. In the pause they are copied again in bulk, and a
 * second survey fetches the few that it then still lacks. A last one, after the pause, records the
 * exact bytes, and proves that nothing is missing. */
#include "snapshot/snapshot.h"

#include "base/rangeops.h"
#include "proc/maps.h"
#include "snapshot/live_stack.h"
#include "snapshot/recorder.h"
#include "target/discover.h"
#include "target/process.h"
#include "walk/walk.h"

/* What a thread's stack usually needs beyond the pages that the rehearsal reads. */
#define STACK_ALLOWANCE (8 * KIB)
#define SPARE_ALLOWANCE (256 * KIB)

struct attempt {
    struct snapshot *snapshot;
    bool thorough; /* Takes nothing from before the pause on trust. */
    bool overran;
};

static void survey(const struct snapshot *snapshot, struct memory memory)
{
    struct target view = *snapshot->target;
    view.memory = memory;
    struct report report = {0};
    walk_target(&view, snapshot->tables, NULL, &report);
    report_free(&report);
    modules_read_link_map(&view);
}

static void forbid_undumpable(const struct target *target)
{
    struct mapping_traits traits = {0};
    proc_read_traits(process_proc(target), &traits);
    pages_forbid(process_pages(target), &traits.dont_dump);
    mapping_traits_free(&traits);
}

static void rehearse(struct snapshot *snapshot)
{
    struct target *target = snapshot->target;
    struct pages *pages = process_pages(target);
    snapshot->tables = vm_tables_load(target);
    pages_forget_use(pages);
    survey(snapshot, target->memory);
    pages_reserve(pages, SPARE_ALLOWANCE + target->threads.count * STACK_ALLOWANCE);
}

static bool stacks_are_mapped(const struct target *target)
{
    VEC_EACH (thread, &target->threads) {
        const struct mapping *mapping =
            mappings_find(&target->mappings, thread->registers.values[target->arch->sp]);
        if (!thread->no_registers && !(mapping && mapping->writable))
            return false;
    }
    return true;
}

static const struct mapping *next_code(const mapping_list *mappings, size_t *index)
{
    while (*index < mappings->count) {
        const struct mapping *mapping = &mappings->items[(*index)++];
        if (mapping->executable && mapping->inode)
            return mapping;
    }
    return NULL;
}

static bool same_code(const mapping_list *left, const mapping_list *right)
{
    for (size_t i = 0, j = 0;;) {
        const struct mapping *one = next_code(left, &i), *other = next_code(right, &j);
        if (!one || !other)
            return one == other;
        if (one->start != other->start || one->inode != other->inode)
            return false;
    }
}

/* True if the process has the same libraries as before. With `adopt`, the target is updated. */
static bool check_mappings(struct target *target, bool adopt)
{
    mapping_list now = {0};
    const bool alive = proc_read_mappings(process_proc(target), &target->arena, &now);
    const bool same = !alive || same_code(&target->mappings, &now);
    if (!alive || !adopt) {
        VEC_FREE(&now);
        return same;
    }
    VEC_FREE(&target->mappings);
    target->mappings = now;
    if (!same)
        process_discover_modules(target);
    return same;
}

static void copy_instant(struct attempt *attempt)
{
    struct target *target = attempt->snapshot->target;
    if (attempt->thorough || !stacks_are_mapped(target))
        check_mappings(target, true);
    VEC_EACH (thread, &target->threads)
        if (!thread->no_registers)
            live_stack_find(target, thread, process_facts(target)->start_stack, &attempt->snapshot->stacks);
    pages_copy_stacks(process_pages(target), &attempt->snapshot->stacks);
    pages_copy_used(process_pages(target));
    survey(attempt->snapshot, target->memory);
}

static bool pause_and_copy(struct attempt *attempt, uint32_t max_pause_ms, struct error *error)
{
    struct target *target = attempt->snapshot->target;
    const struct freeze_options options = {.max_pause_ms = max_pause_ms};
    struct freeze *freeze =
        freeze_begin(process_proc(target), &options, &target->arena, &target->threads, error);
    if (!freeze)
        return false;
    pages_expire(process_pages(target), freeze);
    copy_instant(attempt);
    pages_seal(process_pages(target));
    attempt->overran = !freeze_holds(freeze);
    attempt->snapshot->pause_ns = freeze_end(freeze);
    return true;
}

static void record(struct snapshot *snapshot)
{
    struct recorder recorder = {.source = snapshot->target->memory};
    VEC_EACH (stack, &snapshot->stacks)
        recorder_keep(&recorder, *stack);
    survey(snapshot, recorder_memory(&recorder));
    snapshot->kept = recorder_finish(&recorder);
}

/* `*settled` is false if a thorough attempt would do better. */
static bool try_snapshot(int32_t pid, const struct snapshot_options *options,
                         struct attempt *attempt, bool *settled, struct error *error)
{
    struct snapshot *snapshot = attempt->snapshot;
    *snapshot = (struct snapshot){.target = target_open_process(pid, error)};
    if (!snapshot->target)
        return false;
    if (!options->ignore_dontdump)
        forbid_undumpable(snapshot->target);
    rehearse(snapshot);
    if (!pause_and_copy(attempt, options->max_pause_ms, error)) {
        snapshot_free(snapshot);
        return false;
    }
    *settled = attempt->thorough || check_mappings(snapshot->target, false);
    record(snapshot);
    *settled &= attempt->thorough || attempt->overran ||
                !pages_losses(process_pages(snapshot->target))->uncopied.count;
    return true;
}

static void note_losses(struct snapshot *snapshot)
{
    struct target *target = snapshot->target;
    const struct page_losses *losses = pages_losses(process_pages(target));
    struct capture_note *note = &target->capture;
    *note = (struct capture_note){.id = capture_id_new(),
                                  .kind = CAPTURE_STACKS,
                                  .captured_at = target->process.captured_at,
                                  .pause_ns = snapshot->pause_ns};
    ranges_unite(&losses->uncopied, &note->missing);
    note->missing_bytes = ranges_total(&note->missing);

    struct report *findings = &target->findings;
    if (losses->out_of_room)
        report_warn(findings, "some memory was not copied, for lack of room; capture from outside "
                              "the target's cgroup, or take a full core");
    else if (note->missing_bytes)
        report_warn(findings, "the pause ended before all memory was copied; raise --max-pause");
    size_t unstopped = 0;
    VEC_EACH (thread, &target->threads)
        unstopped += thread->no_registers != NULL;
    if (unstopped)
        report_warn(findings, "%zu of %zu threads did not stop in time, and have no registers",
                    unstopped, target->threads.count);
    findings->incomplete |= note->missing_bytes > 0;
    snapshot->warnings = findings->warnings;
}

bool snapshot_take(int32_t pid, const struct snapshot_options *options, struct snapshot *out,
                   struct error *error)
{
    struct attempt attempt = {.snapshot = out};
    bool settled;
    if (!try_snapshot(pid, options, &attempt, &settled, error))
        return false;
    if (!settled) {
        const uint64_t first_pause_ns = out->pause_ns;
        snapshot_free(out);
        attempt.thorough = true;
        if (!try_snapshot(pid, options, &attempt, &settled, error))
            return false;
        out->pause_ns += first_pause_ns;
    }
    note_losses(out);
    return true;
}

void snapshot_free(struct snapshot *snapshot)
{
    vm_tables_free(snapshot->tables);
    target_close(snapshot->target);
    VEC_FREE(&snapshot->stacks);
    VEC_FREE(&snapshot->kept);
    *snapshot = (struct snapshot){0};
}
