#include "capture/full/full.h"

#include "base/ranges.h"
#include "base/workers.h"
#include "capture/full/copier.h"
#include "capture/full/tracker.h"
#include "capture/write/describe.h"
#include "hotspot/objects/collector.h"
#include "live/live_process.h"
#include "proc/quota.h"
#include "proc/xsave.h"

#include <errno.h>

#define MAX_PATCH_BUFFER (64 * MIB)
#define MIN_PATCH_BUFFER (2 * MIB)
/* With write tracking, copying goes on until little has changed, or the process keeps pace. */
#define MAX_ROUNDS 5
#define LITTLE_CHANGE (16 * MIB)
/* Guesses. Room in the file costs nothing until it is used. */
#define ROOM_PER_THREAD (16 * KIB)
#define ROOM_PER_SEGMENT 192
#define SPARE_ROOM (256 * KIB)
#define MEMORY_PER_MAPPING 256

struct full {
    struct target *target;
    const struct capture_options *options;
    struct sink *sink;
    struct surveyor surveyor;
    struct survey before, paused;
    struct layout layout;
    struct copier copier;
    struct tracker tracker;
    struct patches patches;
    uint64_t head_room, notes_per_thread;
    range_set copied_before; /* Keys. */
    range_set unconfirmed;   /* Keys. */
    range_set dropped;       /* Addresses that the survey stores, but the core must not. */
};

static uint64_t guess_head_room(const struct full *full)
{
    const struct target *target = full->target;
    uint64_t room = SPARE_ROOM + ROOM_PER_THREAD * target->threads.count +
                    ROOM_PER_SEGMENT * (target->mappings.count + full->before.stored.count);
    VEC_EACH (mapping, &target->mappings)
        room += mapping->path ? strlen(mapping->path) : 0;
    return room;
}

/* With the short holes, which have digests too. */
static uint64_t stored_size(const struct survey *survey)
{
    range_set keys = {0};
    survey_keys(survey, &(range_set){0}, &keys);
    const uint64_t size = ranges_total(&keys);
    VEC_FREE(&keys);
    return size;
}

/* The patch buffer and the page cache are not counted: they shrink to fit. */
static bool check_memory(const struct full *full, struct error *error)
{
    const struct target *target = full->target;
    const uint64_t digests = stored_size(&full->before) / target->page_size * sizeof(uint64_t);
    const uint64_t kept = digests + full->notes_per_thread * target->threads.count +
                          MEMORY_PER_MAPPING * target->mappings.count;
    return proc_memory_suffices(full->sink->headroom, 2 * (kept + sidecar_guess_size(target)),
                                error);
}

static bool check_room(const struct full *full, struct error *error)
{
    const uint64_t rest = runs_size(&full->before.fixed) + sidecar_guess_size(full->target) +
                          full->notes_per_thread * full->target->threads.count;
    const uint64_t length = full->layout.end;
    if (sink_has_room(full->sink, length, rest + runs_size(&full->before.changing), error))
        return true;
    if (!sink_has_room(full->sink, length, 0, error))
        return false;
    /* Resident pages of zeros take no space, so it is worth counting the others. */
    struct pass count = {.dry = true};
    copier_run(&full->copier, &full->before.changing, &count);
    VEC_FREE(&count.failed);
    return sink_has_room(full->sink, length, rest + count.changed, error);
}

static bool plan(struct full *full, struct error *error)
{
    if (full->surveyor.pagemap->fd < 0)
        return error_set(error,
                         "cannot open /proc/%d/pagemap; check that the process is alive and that "
                         "this kernel has that file",
                         full->surveyor.proc->pid);
    survey_take(&full->surveyor, &full->target->mappings, &full->before);
    full->notes_per_thread = MAX(4 * KIB, KIB + xsave_size(UINT64_MAX)); /* 12 KiB with AMX. */
    full->head_room = guess_head_room(full);
    layout_init(&full->layout, full->target->page_size, full->head_room);
    if (!check_memory(full, error))
        return false;
    layout_cover(&full->layout, &full->before);
    if (!check_room(full, error))
        return false;
    return sink_extend(full->sink, full->layout.end) || sink_check(full->sink, error);
}

/* Returns how many tracked bytes it had to read. The others are read in every round. */
static uint64_t copy_round(struct full *full)
{
    struct pass pass = {.progress = full->options->progress};
    run_list runs = {0};
    range_set keys = {0}, tracked = {0};
    tracker_select(&full->tracker, &full->target->mappings, &full->before.changing, &runs);
    tracker_protect(&full->tracker, &runs);
    copier_run(&full->copier, &runs, &pass);
    runs_keys(&runs, &keys);
    ranges_subtract(&keys, &pass.failed, &full->copied_before);
    ranges_normalize(&full->copied_before);
    ranges_unite(&pass.failed, &full->tracker.unreliable);
    VEC_EACH (range, &full->tracker.registered)
        ranges_within(&keys, *range, &tracked);
    const uint64_t size = ranges_total(&tracked);
    VEC_FREE(&runs);
    VEC_FREE(&tracked);
    VEC_FREE(&keys);
    VEC_FREE(&pass.failed);
    return size;
}

static void start_tracking(struct full *full)
{
    struct target *target = full->target;
    struct error why_not;
    if (!tracker_start(&full->tracker, target, full->options->max_pause_ms, &why_not))
        diagnostics_warn(&target->diagnostics,
                         "writes were not tracked, so the pause was the usual one: %s",
                         why_not.text);
}

static bool copy_while_running(struct full *full, struct error *error)
{
    struct target *target = full->target;
    const uint64_t useful = MIN_PATCH_BUFFER + runs_size(&full->before.changing) / 8;
    patches_init(&full->patches, MIN(MIN(useful, MAX_PATCH_BUFFER), full->sink->headroom / 8));
    if (full->options->track_writes)
        start_tracking(full);
    uint64_t size = copy_round(full), earlier = UINT64_MAX;
    for (int round = 1; full->tracker.fd >= 0 && round < MAX_ROUNDS && size > LITTLE_CHANGE &&
                        size < earlier / 4 * 3;
         round++) {
        proc_read_mappings(full->surveyor.proc, &target->arena, &target->mappings);
        survey_free(&full->before);
        survey_take(&full->surveyor, &target->mappings, &full->before);
        layout_cover(&full->layout, &full->before);
        earlier = size;
        size = copy_round(full);
    }
    sink_make_way(full->sink);
    return sink_check(full->sink, error);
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

static bool confirm(struct full *full, struct pass *pass, struct error *error)
{
    struct target *target = full->target;
    const struct proc *proc = full->surveyor.proc;
    note_stack_pointers(target, &full->surveyor.policy.stack_pointers);
    if (!proc_read_mappings(proc, &target->arena, &target->mappings))
        return proc_explain_loss(proc, error);
    survey_take(&full->surveyor, &target->mappings, &full->paused);
    if (!proc_check_unchanged(proc, error))
        return false;
    layout_cover(&full->layout, &full->paused);
    run_list runs = {0};
    tracker_select(&full->tracker, &target->mappings, &full->paused.changing, &runs);
    copier_run(&full->copier, &runs, pass);
    VEC_FREE(&runs);
    full->unconfirmed = pass->failed;
    return true;
}

static bool pause_and_confirm(struct full *full, struct error *error)
{
    struct target *target = full->target;
    const struct freeze_options options = {full->options->max_pause_ms, .vector_registers = true};
    struct freeze *freeze =
        freeze_begin(full->surveyor.proc, &options, &target->arena, &target->threads, error);
    struct pass pass = {.freeze = freeze, .patches = &full->patches};
    const bool ok = freeze && confirm(full, &pass, error);
    if (freeze)
        target->capture.pause_ns += freeze_end(freeze);
    tracker_stop(&full->tracker);
    target->capture.captured_at = target->process.captured_at = time(NULL);

    if (ok)
        patches_write(&full->patches, full->sink);
    patches_free(&full->patches);
    return ok && sink_check(full->sink, error);
}

/* The process may have asked for this since we first looked. */
static void drop_dont_dump(struct full *full)
{
    struct policy *policy = &full->surveyor.policy;
    if (policy->everything)
        return;
    proc_read_traits(full->surveyor.proc, &policy->traits);
    ranges_unite(&policy->traits.dont_dump, &full->dropped);
}

/* Zeroes what was written but does not belong: pages that vanished, and those that are dropped. */
static void erase_leftovers(const struct full *full)
{
    range_set written = {0}, wanted = {0}, shown = {0}, kept = {0}, leftovers = {0};
    runs_keys(&full->paused.changing, &wanted);
    runs_keys(&full->paused.fixed, &wanted);
    survey_keys(&full->paused, &full->dropped, &shown);
    VEC_EACH (keys, &wanted)
        ranges_within(&shown, *keys, &kept);
    ranges_unite(&full->copied_before, &written);
    ranges_unite(&wanted, &written);
    ranges_subtract(&written, &kept, &leftovers);
    run_list zeros = {0};
    VEC_EACH (keys, &leftovers)
        VEC_PUSH(&zeros, (struct run){keys->start, keys->end - keys->start, FROM_NOWHERE, -1, 0});
    struct pass pass = {0};
    copier_run(&full->copier, &zeros, &pass);
    VEC_FREE(&pass.failed);
    VEC_FREE(&zeros);
    VEC_FREE(&written);
    VEC_FREE(&wanted);
    VEC_FREE(&shown);
    VEC_FREE(&kept);
    VEC_FREE(&leftovers);
}

static void record_gaps(struct full *full)
{
    struct capture_note *note = &full->target->capture;
    range_set missing = {0}, stale = {0};
    ranges_subtract(&full->unconfirmed, &full->copied_before, &missing);
    ranges_subtract(&full->unconfirmed, &missing, &stale);
    survey_addresses(&full->paused, &stale, &note->stale);
    survey_addresses(&full->paused, &missing, &note->missing);
    ranges_unite(&full->paused.unreachable, &note->missing);
    ranges_unite(&note->missing, &full->dropped);
    note->stale_bytes = ranges_total(&note->stale);
    note->missing_bytes = ranges_total(&note->missing);
    VEC_FREE(&missing);
    VEC_FREE(&stale);
}

static void write_head(const struct full *full)
{
    const struct target *target = full->target;
    const struct core_description description = {target, &target->capture,
                                                 .facts = process_facts(target)};
    segment_list segments = {0};
    byte_buffer notes = {0};
    layout_segments(&full->layout, &target->mappings, &full->paused, &full->dropped, &segments);
    corefile_notes(&description, &notes);

    const uint64_t size = corefile_tables_size(target->arch, segments.count, notes.count);
    const uint64_t offset =
        CORE_HEADER_ROOM + size <= full->head_room ? CORE_HEADER_ROOM : full->layout.end;
    byte_buffer header = {0}, tables = {0};
    corefile_head(target, &segments, notes.count, offset, &header, &tables);
    if (target->arch->word_size == 4 && full->layout.end + size > UINT32_MAX) {
        errno = EOVERFLOW;
        sink_fail(full->sink);
    }
    sink_extend(full->sink, full->layout.end);
    sink_write_at(full->sink, (struct span){header.items, header.count}, 0);
    sink_write_at(full->sink, (struct span){tables.items, tables.count}, offset);
    sink_write_at(full->sink, (struct span){notes.items, notes.count}, offset + tables.count);
    VEC_FREE(&segments);
    VEC_FREE(&notes);
    VEC_FREE(&header);
    VEC_FREE(&tables);
}

static bool finish(struct full *full, struct error *error)
{
    struct pass files = {.progress = full->options->progress};
    drop_dont_dump(full);
    copier_run(&full->copier, &full->paused.fixed, &files);
    ranges_unite(&files.failed, &full->unconfirmed);
    VEC_FREE(&files.failed);
    erase_leftovers(full);
    record_gaps(full);
    write_head(full);
    sink_make_way(full->sink);
    return sink_check(full->sink, error);
}

static void free_full(struct full *full)
{
    tracker_stop(&full->tracker);
    policy_free(&full->surveyor.policy);
    backings_free(&full->surveyor.backings);
    survey_free(&full->before);
    survey_free(&full->paused);
    layout_free(&full->layout);
    copier_free(&full->copier);
    patches_free(&full->patches);
    VEC_FREE(&full->copied_before);
    VEC_FREE(&full->unconfirmed);
    VEC_FREE(&full->dropped);
}

bool capture_full_core(struct target *target, const struct vm_tables *tables,
                       const struct capture_options *options, struct sink *sink,
                       struct error *error)
{
    const struct proc *proc = process_proc(target);
    struct full full = {.target = target,
                        .options = options,
                        .sink = sink,
                        .surveyor = {.proc = proc, .pagemap = process_pagemap(target)}};
    full.tracker = (struct tracker){.fd = -1, .surveyor = &full.surveyor};
    target->capture = (struct capture_note){.id = capture_id_new(), .kind = CAPTURE_FULL};
    policy_init(&full.surveyor.policy, proc, options->everything);
    full.surveyor.policy.java_heap = gc_reserved_range(target, tables);
    copier_init(&full.copier, proc, &full.layout, sink, MIN(proc_own_limits().cpus, MAX_WORKERS));
    const bool ok = plan(&full, error) && copy_while_running(&full, error) &&
                    pause_and_confirm(&full, error) && finish(&full, error);
    free_full(&full);
    return ok;
}
