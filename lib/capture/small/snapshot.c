/* The pause is short because it is rehearsed. A survey of the running process shows which pages
 * the decoder wants, and gives each a buffer. In the pause they are copied again in bulk, and a
 * second survey fetches the few that it then still lacks. A last one, after the pause, records the
 * exact bytes, and whatever is missing.
 *
 * Many virtual threads would make the second survey long. So the first leaves a trail, the bulk
 * copy notes which lines have changed, and the second looks only at the threads that have such a
 * line. If those turn out to be very many, the pause ends at once and all begins again. */
#include "capture/small/snapshot.h"

#include "capture/pause/pause.h"
#include "capture/small/recorder.h"
#include "capture/write/make_sidecar.h"
#include "live/live_process.h"
#include "live/observe.h"
#include "proc/maps.h"
#include "process/module_list.h"
#include "report/view.h"
#include "stacks/stacks.h"

#include <malloc.h>

/* What a thread's stack usually needs beyond the pages that the rehearsal reads. */
#define STACK_ALLOWANCE (4 * KIB)
#define SPARE_ALLOWANCE (512 * KIB)

/* With fewer steps than this, a survey is too short for a trail to matter. */
enum { STEPS_WORTH_A_TRAIL = 1024, MAX_CATCH_UPS = 4 };
/* A pause gives up when its survey has taken about as long as its copy, but never this soon. */
enum { STEPS_PER_PAUSE = 1 << 15, SHARE_PER_PAUSE = 32, MAX_PAUSES = 3 };

static void drop_trail(struct snapshot *snapshot)
{
    if (!snapshot->trail)
        return;
    pages_watch(process_pages(snapshot->target), NULL);
    trail_free(snapshot->trail);
    free(snapshot->trail);
    snapshot->trail = NULL;
}

static bool has_given_up(const struct snapshot *snapshot)
{
    return snapshot->trail && snapshot->trail->gave_up;
}

/* Returns about how much more memory a report would take. */
static size_t survey(struct snapshot *snapshot, struct memory source,
                     const struct view_filter *values_of)
{
    for (;;) {
        const struct memory memory = budget_meter(&snapshot->budget, source);
        const struct target view = target_view(
            snapshot->target, snapshot->trail ? trail_memory(snapshot->trail, memory) : memory);
        const struct survey_result result =
            stacks_survey(&view, snapshot->tables,
                          &(struct survey){values_of, snapshot->keeps_threads, snapshot->trail});
        if (!result.fell_short || has_given_up(snapshot))
            return result.frames * sizeof(struct source_frame) +
                   result.threads * (sizeof(struct report_thread) + sizeof(struct view_thread));
        snapshot->keeps_threads = true;
        drop_trail(snapshot);
    }
}

/* Much has changed in the seconds that the first survey took, and less in each shorter round. */
static void catch_up(struct snapshot *snapshot)
{
    struct target *target = snapshot->target;
    struct pages *pages = process_pages(target);
    size_t steps = snapshot->trail ? trail_steps_taken(snapshot->trail) : 0, earlier = SIZE_MAX;
    const size_t all_steps = steps;
    bool pays =
        steps >= STEPS_WORTH_A_TRAIL && !snapshot->budget.spent && !process_is_dying(target);
    for (int round = 0; pays && round < MAX_CATCH_UPS && steps >= STEPS_WORTH_A_TRAIL &&
                        (round < 2 || steps < earlier / 4 * 3);
         round++) {
        trail_settle(snapshot->trail);
        pages_watch(pages, &snapshot->trail->changed);
        pages_expire(pages, NULL);
        pages_copy(pages, &(range_set){0});
        survey(snapshot, target->memory, snapshot->values_of);
        earlier = steps;
        pays = snapshot->trail;
        steps = pays ? trail_steps_taken(snapshot->trail) : 0;
    }
    if (!pays) {
        drop_trail(snapshot);
        return;
    }
    trail_settle(snapshot->trail);
    /* Where every round finds much that is new, another pause would be no shorter. */
    snapshot->trail->max_steps = MAX(MAX(STEPS_PER_PAUSE, all_steps / SHARE_PER_PAUSE), 4 * steps);
}

static void forbid_undumpable(const struct target *target)
{
    struct mapping_traits traits = {0};
    proc_read_traits(process_proc(target), &traits);
    pages_forbid(process_pages(target), &traits.dont_dump);
    mapping_traits_free(&traits);
}

/* Their bytes are kept, so that the core is of use without its sidecar too. */
static void load_tables(struct snapshot *snapshot)
{
    struct recorder recorder = {snapshot->target->memory, &snapshot->kept};
    const struct target view = target_view(snapshot->target, recorder_memory(&recorder));
    snapshot->tables = vm_tables_load(&view);
}

/* Returns what `survey` does. */
static size_t rehearse(struct snapshot *snapshot)
{
    snapshot->trail = xcalloc(1, sizeof *snapshot->trail);
    const size_t report_size = survey(snapshot, snapshot->target->memory, snapshot->values_of);
    catch_up(snapshot);
    modules_read_link_map(snapshot->target);
    return report_size;
}

static bool prepare(struct snapshot *snapshot, bool for_report, struct error *error)
{
    load_tables(snapshot);
    const size_t report_size = rehearse(snapshot);
    if (!budget_check(&snapshot->budget, for_report ? report_size : 0, error))
        return false;
    pages_allow(process_pages(snapshot->target), budget_commit(&snapshot->budget));
    return true;
}

/* Reads the tables' bytes again, and leaves in `kept` only those that are still there. */
static void keep_tables(struct snapshot *snapshot)
{
    AUTO_VEC range_set tables = byte_set_ranges(&snapshot->kept);
    byte_set_free(&snapshot->kept);
    recorder_keep_all(&(struct recorder){snapshot->target->memory, &snapshot->kept}, &tables);
}

struct instant {
    struct snapshot *snapshot;
    const struct freeze *freeze;
    struct error *error;
};

static bool copy_instant(void *context)
{
    const struct instant *instant = context;
    struct snapshot *snapshot = instant->snapshot;
    struct target *target = snapshot->target;
    struct pages *pages = process_pages(target);
    const struct proc *proc = process_proc(target);
    if (!proc_read_mappings(proc, &target->arena, &target->mappings))
        return proc_explain_loss(proc, instant->error);
    if (!proc_check_unchanged(proc, instant->error))
        return false;
    if (snapshot->trail)
        trail_settle(snapshot->trail);
    pages_expire(pages, instant->freeze);
    snapshot->stacks.count = 0;
    process_discover_modules(target);
    VEC_EACH (thread, &target->threads)
        if (!thread->no_registers)
            live_stack_find(target, thread, &snapshot->stacks);
    pages_copy(pages, &snapshot->stacks);
    survey(snapshot, target->memory, snapshot->values_of);
    modules_read_link_map(target);
    return true;
}

static bool pause_and_copy(struct snapshot *snapshot, const struct snapshot_options *options,
                           struct error *error)
{
    struct target *target = snapshot->target;
    struct pages *pages = process_pages(target);
    const uint32_t limit_ms = options->max_pause_ms ?: DEFAULT_MAX_PAUSE_MS;
    for (int pauses = 1;; pauses++) {
        const uint32_t spent_ms = (uint32_t)MIN(snapshot->pause_ns / NS_PER_MS, limit_ms / 2);
        if (snapshot->trail && (pauses == MAX_PAUSES || spent_ms >= limit_ms / 4))
            snapshot->trail->max_steps = 0;
        pages_reserve(pages, SPARE_ALLOWANCE + target->threads.count * STACK_ALLOWANCE);
        const struct freeze_options limit = {.max_pause_ms = limit_ms - spent_ms};
        struct pause pause;
        if (!pause_begin(&pause, target, snapshot->tables, limit, options->max_wait_ms, error))
            return false;
        process_captured_now(&target->process);
        const bool copied = freeze_copy(pause.freeze, copy_instant,
                                        &(struct instant){snapshot, pause.freeze, error});
        const bool repeats = copied && has_given_up(snapshot);
        snapshot->pause_ns += pause_end(&pause);
        pages_seal(pages);
        snapshot->skipped_threads = snapshot->trail;
        drop_trail(snapshot);
        if (!repeats)
            return copied;
        /* The collector has moved many threads, so most of the cache is of no more use. */
        snapshot_release_memory(snapshot);
        pages_expire(pages, NULL);
        keep_tables(snapshot);
        rehearse(snapshot);
    }
}

static void record(struct snapshot *snapshot)
{
    keep_tables(snapshot);
    struct recorder recorder = {snapshot->target->memory, &snapshot->kept};
    recorder_keep_all(&recorder, &snapshot->stacks);
    sieve_init(&snapshot->sieve, snapshot->target);
    snapshot->target->voucher = &snapshot->sieve.voucher;
    survey(snapshot, recorder_memory(&recorder), NULL);
    snapshot->target->voucher = NULL;
    byte_set_sort(&snapshot->kept);
    /* The survey's many small blocks are of no use for the few large ones of the core. */
    malloc_trim(0);
}

static void note_losses(struct snapshot *snapshot)
{
    struct target *target = snapshot->target;
    const struct page_losses *losses = pages_losses(process_pages(target));
    struct capture_note *note = &target->capture;
    *note = (struct capture_note){.id = capture_id_new(),
                                  .kind = CAPTURE_STACKS,
                                  .captured_at = target->process.captured_at,
                                  .captured_ms = target->process.captured_ms,
                                  .pause_ns = snapshot->pause_ns};
    ranges_unite(&losses->uncopied, &note->missing);
    note->missing_bytes = ranges_total(&note->missing);

    process_warn_of_gaps(target, losses->out_of_room || snapshot->budget.spent);
    target->diagnostics.incomplete |= note->missing_bytes > 0 || snapshot->budget.spent;
}

static bool take(struct snapshot *snapshot, const struct snapshot_options *options,
                 struct error *error)
{
    observe_before_pause(snapshot->target);
    snapshot->values_of = options->values_of;
    if (!options->ignore_dontdump)
        forbid_undumpable(snapshot->target);
    if (!prepare(snapshot, options->for_report, error) || !pause_and_copy(snapshot, options, error))
        return false;
    observe_after_pause(snapshot->target, snapshot->pause_ns);
    observe_busy_threads(snapshot->target, options->watch_ms);
    /* For a report too, only a survey of all threads shows whether anything is missing. */
    if (!options->for_report)
        record(snapshot);
    else if (snapshot->skipped_threads)
        survey(snapshot, snapshot->target->memory, NULL);
    note_losses(snapshot);
    return true;
}

bool snapshot_take(int32_t pid, const struct snapshot_options *options, struct snapshot *out,
                   struct error *error)
{
    *out = (struct snapshot){.target = options->dying ?: target_open_process(pid, error)};
    if (!out->target)
        return false;
    out->target->process.child_count =
        proc_count_children(out->target->process.host_pid, options->parents);
    const bool taken = budget_open(&out->budget, out->target, options->for_pack, error) &&
                       take(out, options, error);
    if (!taken)
        snapshot_free(out);
    return taken;
}

void snapshot_release_memory(struct snapshot *snapshot)
{
    if (snapshot->target && pages_release(process_pages(snapshot->target)))
        malloc_trim(0);
}

void snapshot_free(struct snapshot *snapshot)
{
    drop_trail(snapshot);
    vm_tables_free(snapshot->tables);
    target_close(snapshot->target);
    sieve_free(&snapshot->sieve);
    corefile_close(&snapshot->core);
    VEC_FREE(&snapshot->withheld);
    VEC_FREE(&snapshot->stacks);
    byte_set_free(&snapshot->kept);
    *snapshot = (struct snapshot){0};
}
