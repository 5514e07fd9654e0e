#include "capture/full/full_core.h"

#include "base/ranges.h"
#include "base/workers.h"
#include "capture/full/copier.h"
#include "capture/full/tracker.h"
#include "capture/pause/pause.h"
#include "capture/write/make_sidecar.h"
#include "hotspot/objects/collector.h"
#include "live/live_process.h"
#include "live/observe.h"
#include "proc/quota.h"
#include "proc/xsave.h"

#include <errno.h>

#define MAX_PATCH_BUFFER (64 * MIB)
#define MIN_PATCH_BUFFER (2 * MIB)
/* Where it pays, copying goes on until little has changed, or the process keeps pace. */
#define MAX_ROUNDS 5
#define LITTLE_CHANGE (16 * MIB)
/* Guesses. Room in the file costs nothing until it is used. */
#define ROOM_PER_THREAD (16 * KIB)
#define ROOM_PER_SEGMENT 192
#define SPARE_ROOM (256 * KIB)
#define MEMORY_PER_MAPPING 256
/* With this much, the sidecar need not wait for the patch buffer and the page cache to be freed. */
#define AMPLE_HEADROOM (512 * MIB)

struct full_capture {
    struct target *target;
    const struct vm_tables *tables;
    const struct capture_options *options;
    byte_buffer *sidecar;
    struct store *store;
    struct sink *sink; /* The store's. */
    struct page_finder finder;
    struct inventory before, paused;
    struct layout layout;
    struct copier copier;
    struct tracker tracker;
    uint64_t head_room, notes_per_thread;
    range_set copied_before; /* Keys. */
    range_set unconfirmed;   /* Keys. */
    range_set dropped;       /* Addresses that the inventory stores, but the core must not. */
};

static uint64_t guess_head_room(const struct full_capture *capture)
{
    const struct target *target = capture->target;
    uint64_t room = SPARE_ROOM + ROOM_PER_THREAD * target->threads.count +
                    ROOM_PER_SEGMENT * (target->mappings.count + capture->before.stored.count);
    VEC_EACH (mapping, &target->mappings)
        room += mapping->path ? strlen(mapping->path) : 0;
    return room;
}

/* With the short holes, which have digests too. */
static uint64_t stored_size(const struct inventory *inventory)
{
    AUTO_VEC range_set keys = {0};
    inventory_keys(inventory, &(range_set){0}, &keys);
    return ranges_total(&keys);
}

/* The patch buffer and the page cache are not counted: they shrink to fit. */
static bool check_memory(const struct full_capture *capture, struct error *error)
{
    const struct target *target = capture->target;
    const uint64_t digests = stored_size(&capture->before) / target->page_size * sizeof(uint64_t);
    const uint64_t kept = digests + capture->notes_per_thread * target->threads.count +
                          MEMORY_PER_MAPPING * target->mappings.count;
    return proc_memory_suffices(capture->sink->headroom, 2 * (kept + sidecar_guess_size(target)),
                                error);
}

static bool check_room(const struct full_capture *capture, struct error *error)
{
    const uint64_t rest = runs_size(&capture->before.fixed) + sidecar_guess_size(capture->target) +
                          capture->notes_per_thread * capture->target->threads.count;
    const uint64_t length = capture->layout.end;
    /* If a compressed core does not fit, the first copy shows that, well before the pause. */
    if (capture->store->packed)
        return sink_has_room(capture->sink, length, sidecar_guess_size(capture->target), error);
    if (sink_has_room(capture->sink, length, rest + runs_size(&capture->before.changing), error))
        return true;
    if (!sink_has_room(capture->sink, length, 0, error))
        return false;
    /* Resident pages of zeros take no space, so it is worth counting the others. */
    struct pass count = {.dry = true};
    copier_run(&capture->copier, &capture->before.changing, &count);
    VEC_FREE(&count.failed);
    return sink_has_room(capture->sink, length, rest + count.changed, error);
}

static bool plan(struct full_capture *capture, struct error *error)
{
    if (capture->finder.pagemap->fd < 0)
        return error_set(
            error,
            "cannot open /proc/%d/pagemap, which a full core needs; under gVisor, or another "
            "kernel that lacks it, use --stacks",
            capture->finder.proc->pid);
    inventory_take(&capture->finder, &capture->target->mappings, &(range_set){0}, &capture->before);
    capture->notes_per_thread = MAX(4 * KIB, KIB + xsave_size(UINT64_MAX)); /* 12 KiB with AMX. */
    capture->head_room = guess_head_room(capture);
    layout_init(&capture->layout, capture->target->page_size, capture->head_room);
    if (!check_memory(capture, error))
        return false;
    layout_cover(&capture->layout, &capture->before);
    if (!check_room(capture, error))
        return false;
    store_extend(capture->store, capture->layout.end);
    return sink_check(capture->sink, error);
}

/* Returns how many tracked bytes it had to read. The others are read in every round. */
static uint64_t copy_round(struct full_capture *capture)
{
    struct pass pass = {.progress = capture->options->progress};
    AUTO_VEC run_list runs = {0};
    AUTO_VEC range_set keys = {0}, tracked = {0};
    tracker_find_unchanged(&capture->tracker, &capture->target->mappings);
    tracker_select(&capture->tracker, &capture->before.changing, &runs);
    tracker_protect(&capture->tracker, &runs);
    copier_run(&capture->copier, &runs, &pass);
    runs_keys(&runs, &keys);
    ranges_subtract(&keys, &pass.failed, &capture->copied_before);
    ranges_normalize(&capture->copied_before);
    ranges_unite(&pass.failed, &capture->tracker.unreliable);
    VEC_EACH (range, &capture->tracker.registered)
        ranges_within(&keys, *range, &tracked);
    VEC_FREE(&pass.failed);
    return ranges_total(&tracked);
}

/* From a sample of the pages: how much of what has changed by now the buffer has no room for. */
static uint64_t estimate_overflow(const struct full_capture *capture)
{
    const uint64_t page = capture->target->page_size, step = 251 * page;
    AUTO_VEC run_list samples = {0};
    VEC_EACH (run, &capture->before.changing)
        for (uint64_t at = step / 2 / page * page; at < run->size; at += step)
            VEC_PUSH(&samples, (struct run){run->key + at, page, run->source, run->fd,
                                            run->file_offset + at});
    struct pass count = {.dry = true};
    copier_run(&capture->copier, &samples, &count);
    VEC_FREE(&count.failed);
    const uint64_t changed = count.changed / page * step;
    return changed - MIN(changed, capture->store->capacity);
}

/* Returns how much another round could spare the pause. Without tracking it must read everything,
 * which pays only for a compressed core: its first round is long, and its overflow slow. */
static uint64_t copy_and_weigh(struct full_capture *capture)
{
    const uint64_t tracked = copy_round(capture);
    return capture->tracker.fd >= 0 ? tracked
           : capture->store->packed ? estimate_overflow(capture)
                                    : 0;
}

static void start_tracking(struct full_capture *capture)
{
    struct target *target = capture->target;
    struct error why_not;
    if (!tracker_start(&capture->tracker, target, capture->options->max_pause_ms, &why_not))
        diagnostics_warn(&target->diagnostics,
                         "writes were not tracked, so the pause was the usual one: %s",
                         why_not.text);
}

static bool copy_while_running(struct full_capture *capture, struct error *error)
{
    struct target *target = capture->target;
    const uint64_t useful = MIN_PATCH_BUFFER + runs_size(&capture->before.changing) / 8;
    store_prepare_patches(capture->store,
                          MIN(MIN(useful, MAX_PATCH_BUFFER), capture->sink->headroom / 8));
    if (capture->options->track_writes)
        start_tracking(capture);
    uint64_t size = copy_and_weigh(capture), earlier = UINT64_MAX;
    for (int round = 1; round < MAX_ROUNDS && size > LITTLE_CHANGE && size < earlier / 4 * 3;
         round++) {
        proc_read_mappings(capture->finder.proc, &target->arena, &target->mappings);
        inventory_free(&capture->before);
        inventory_take(&capture->finder, &target->mappings, &(range_set){0}, &capture->before);
        layout_cover(&capture->layout, &capture->before);
        earlier = size;
        size = copy_and_weigh(capture);
    }
    sink_make_way(capture->sink);
    return sink_check(capture->sink, error);
}

static void note_stack_pointers(const struct target *target, range_set *out)
{
    VEC_EACH (thread, &target->threads) {
        const uint64_t sp = thread->registers.values[target->arch->sp];
        if (!thread->no_registers)
            ranges_add(out, sp, sp + 1);
    }
    ranges_normalize(out);
}

/* What an earlier confirmation in this pause read becomes a part of the earlier copy. */
static void retire_confirmation(struct full_capture *capture)
{
    AUTO_VEC range_set keys = {0};
    runs_keys(&capture->paused.changing, &keys);
    ranges_subtract(&keys, &capture->unconfirmed, &capture->copied_before);
    ranges_normalize(&capture->copied_before);
    VEC_FREE(&capture->unconfirmed);
    inventory_free(&capture->paused);
    store_begin_round(capture->store);
}

struct confirmation {
    struct full_capture *capture;
    const struct freeze *freeze;
    struct error *error;
};

static bool confirm(void *context)
{
    const struct confirmation *confirmation = context;
    struct full_capture *capture = confirmation->capture;
    struct error *error = confirmation->error;
    if (capture->paused.changing.count)
        retire_confirmation(capture);
    struct target *target = capture->target;
    const struct proc *proc = capture->finder.proc;
    note_stack_pointers(target, &capture->finder.policy.stack_pointers);
    if (!proc_read_mappings(proc, &target->arena, &target->mappings))
        return proc_explain_loss(proc, error);
    tracker_find_unchanged(&capture->tracker, &target->mappings);
    inventory_take(&capture->finder, &target->mappings, &capture->tracker.unchanged,
                   &capture->paused);
    if (!proc_check_unchanged(proc, error))
        return false;
    layout_cover(&capture->layout, &capture->paused);
    AUTO_VEC run_list runs = {0};
    tracker_select(&capture->tracker, &capture->paused.changing, &runs);
    struct pass pass = {.freeze = confirmation->freeze};
    copier_run(&capture->copier, &runs, &pass);
    capture->unconfirmed = pass.failed;
    return true;
}

static bool pause_and_confirm(struct full_capture *capture, struct error *error)
{
    struct target *target = capture->target;
    const struct freeze_options options = {capture->options->max_pause_ms,
                                           .vector_registers = true};
    struct pause pause;
    const bool held =
        pause_begin(&pause, target, capture->tables, options, capture->options->max_wait_ms, error);
    process_captured_now(&target->process);
    const bool ok = held && freeze_copy(pause.freeze, confirm,
                                        &(struct confirmation){capture, pause.freeze, error});
    if (held)
        target->capture.pause_ns += pause_end(&pause);
    tracker_stop(&capture->tracker);
    target->capture.captured_at = target->process.captured_at;
    target->capture.captured_ms = target->process.captured_ms;
    return ok && sink_check(capture->sink, error);
}

/* The process may have asked for this since we first looked, and nothing but smaps shows it. */
static void drop_dont_dump(struct full_capture *capture)
{
    struct policy *policy = &capture->finder.policy;
    if (policy->everything || process_is_dying(capture->target))
        return;
    proc_read_traits(capture->finder.proc, &policy->traits);
    ranges_unite(&policy->traits.dont_dump, &capture->dropped);
}

/* Zeroes what was written but does not belong: pages that vanished, and those that are dropped. */
static void erase_leftovers(const struct full_capture *capture)
{
    AUTO_VEC range_set written = {0}, wanted = {0}, shown = {0}, kept = {0}, leftovers = {0};
    runs_keys(&capture->paused.changing, &wanted);
    runs_keys(&capture->paused.fixed, &wanted);
    inventory_keys(&capture->paused, &capture->dropped, &shown);
    VEC_EACH (keys, &wanted)
        ranges_within(&shown, *keys, &kept);
    ranges_unite(&capture->copied_before, &written);
    ranges_unite(&wanted, &written);
    ranges_subtract(&written, &kept, &leftovers);
    AUTO_VEC run_list zeros = {0};
    VEC_EACH (keys, &leftovers)
        VEC_PUSH(&zeros, (struct run){keys->start, keys->end - keys->start, FROM_NOWHERE, -1, 0});
    struct pass pass = {0};
    copier_run(&capture->copier, &zeros, &pass);
    VEC_FREE(&pass.failed);
}

static void record_gaps(struct full_capture *capture)
{
    struct capture_note *note = &capture->target->capture;
    AUTO_VEC range_set missing = {0}, stale = {0};
    ranges_subtract(&capture->unconfirmed, &capture->copied_before, &missing);
    ranges_subtract(&capture->unconfirmed, &missing, &stale);
    inventory_addresses(&capture->paused, &stale, &note->stale);
    inventory_addresses(&capture->paused, &missing, &note->missing);
    ranges_unite(&capture->paused.unreachable, &note->missing);
    ranges_unite(&note->missing, &capture->dropped);
    note->stale_bytes = ranges_total(&note->stale);
    note->missing_bytes = ranges_total(&note->missing);
}

static void write_head(const struct full_capture *capture)
{
    const struct target *target = capture->target;
    const struct core_description description = {target, .with_private_data = true,
                                                 .facts = process_facts(target)};
    AUTO_VEC segment_list segments = {0};
    AUTO_VEC byte_buffer notes = {0};
    layout_segments(&capture->layout, &target->mappings, &capture->paused, &capture->dropped,
                    &segments);
    corefile_notes(&description, &notes);

    const uint64_t size = corefile_tables_size(target->arch, segments.count, notes.count);
    const uint64_t offset =
        CORE_HEADER_ROOM + size <= capture->head_room ? CORE_HEADER_ROOM : capture->layout.end;
    AUTO_VEC byte_buffer header = {0}, tables = {0};
    corefile_head(target, &segments, notes.count, offset, &header, &tables);
    if (target->arch->word_size == 4 && capture->layout.end + size > UINT32_MAX) {
        errno = EOVERFLOW;
        sink_fail(capture->sink);
    }
    store_extend(capture->store, MAX(capture->layout.end, offset + tables.count + notes.count));
    store_write(capture->store, 0, (struct span){header.items, header.count}, 0);
    store_write(capture->store, 0, (struct span){tables.items, tables.count}, offset);
    store_write(capture->store, 0, (struct span){notes.items, notes.count}, offset + tables.count);
    store_flush(capture->store, 0);
}

/* The next three can run at the same time. This one changes only the target's activity. */
static void watch_threads(void *context)
{
    const struct full_capture *capture = context;
    observe_busy_threads(capture->target, capture->options->watch_ms);
}

/* This one changes only the store and the capture. */
static void complete_memory(void *context)
{
    struct full_capture *capture = context;
    store_extend(capture->store, capture->layout.end);
    store_apply_patches(capture->store);
    store_free_patches(capture->store);
    drop_dont_dump(capture);
    struct pass files = {.progress = capture->options->progress};
    copier_run(&capture->copier, &capture->paused.fixed, &files);
    ranges_unite(&files.failed, &capture->unconfirmed);
    VEC_FREE(&files.failed);
    erase_leftovers(capture);
    sink_make_way(capture->sink);
}

static void make_sidecar(void *context)
{
    const struct full_capture *capture = context;
    process_discover_modules(capture->target);
    sidecar_of_target(capture->target, capture->tables, NULL, capture->sidecar);
}

static bool finish(struct full_capture *capture, struct error *error)
{
    observe_after_pause(capture->target, capture->target->capture.pause_ns);
    process_record_footprint(capture->target);

    /* Watching is mostly sleep. The sidecar takes a worker, which compressing cannot spare. */
    static worker_task *const TASKS[] = {watch_threads, complete_memory, make_sidecar};
    struct store *store = capture->store;
    const bool together =
        store->workers > 1 && !store->packed && capture->sink->headroom >= AMPLE_HEADROOM;
    store->workers -= together;
    workers_run_each(TASKS, ARRAY_SIZE(TASKS), together, capture);
    store->workers += together;

    record_gaps(capture);
    write_head(capture);
    sink_make_way(capture->sink);
    return sink_check(capture->sink, error);
}

static void free_capture(struct full_capture *capture)
{
    tracker_stop(&capture->tracker);
    policy_free(&capture->finder.policy);
    mapped_files_free(&capture->finder.files);
    inventory_free(&capture->before);
    inventory_free(&capture->paused);
    layout_free(&capture->layout);
    copier_free(&capture->copier);
    store_free_patches(capture->store);
    VEC_FREE(&capture->copied_before);
    VEC_FREE(&capture->unconfirmed);
    VEC_FREE(&capture->dropped);
}

bool capture_full_core(struct target *target, const struct vm_tables *tables,
                       const struct capture_options *options, struct store *store,
                       byte_buffer *sidecar, struct error *error)
{
    const struct proc *proc = process_proc(target);
    struct full_capture capture = {.target = target,
                                   .tables = tables,
                                   .options = options,
                                   .sidecar = sidecar,
                                   .store = store,
                                   .sink = store->sink,
                                   .finder = {.proc = proc, .pagemap = process_pagemap(target)}};
    capture.tracker = (struct tracker){.fd = -1, .finder = &capture.finder};
    target->capture = (struct capture_note){.id = capture_id_new(), .kind = CAPTURE_FULL};
    observe_before_pause(target);
    policy_init(&capture.finder.policy, proc, options->everything);
    capture.finder.policy.java_heap = gc_reserved_range(target, tables);
    copier_init(&capture.copier, proc, &capture.layout, store);
    const bool ok = plan(&capture, error) &&
                    (process_is_dying(target) || copy_while_running(&capture, error)) &&
                    pause_and_confirm(&capture, error) && finish(&capture, error);
    free_capture(&capture);
    return ok;
}
