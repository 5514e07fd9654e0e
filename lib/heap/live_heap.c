#include "heap/live_heap.h"

#include "base/text.h"
#include "heap/roots.h"
#include "hotspot/vitals.h"

static void describe_jvm(struct jvm *jvm, struct heap_report *report)
{
    report->jvm = (struct report_jvm){
        .present = true,
        .name = arena_strdup(&report->arena, vm_tables_vm_name(jvm->vm.tables)),
        .version = arena_strdup(&report->arena, vm_tables_version(jvm->vm.tables)),
        .gc = jvm->heap->gc.collector->name,
        .vitals = jvm_read_vitals(jvm)};
}

static void judge(const struct live_heap *heap, bool has_all_roots, struct heap_report *report)
{
    const struct capture_note *capture = &heap->jvm->vm.target->capture;
    const uint64_t invalid = heap->marking.invalid[TIER_STRONG];
    if (invalid)
        diagnostics_warn(&report->diagnostics,
                         "%" PRIu64 " references lead to no object, so the heap is damaged or "
                         "partly missing: counts may be too low, and no suspect is named",
                         invalid);
    if (!has_all_roots)
        diagnostics_warn(&report->diagnostics,
                         "some of the JVM's classes, threads or roots are unreadable: counts may "
                         "be too low, and no suspect is named");
    if (capture->stale_bytes)
        diagnostics_warn(&report->diagnostics,
                         "this core is not one instant: counts may be wrong, and no suspect is "
                         "named; capture with a longer --max-pause");
    report->is_damaged = invalid || !has_all_roots || capture->stale_bytes;
    report->diagnostics.incomplete |= report->is_damaged;
}

/* In the process's own cgroup, to run out of memory would have the kernel kill the JVM. */
static bool reserve_bitmaps(struct live_heap *heap, uint64_t used_bytes, struct error *error)
{
    enum { BITMAPS = 3 }; /* Two for the marking, and one for the search for paths. */
    const uint64_t needed = (used_bytes >> heap->model->alignment_shift) / CHAR_BIT * BITMAPS;
    if (needed > heap->room.memory_left)
        return error_set(error,
                         "counting the objects of this heap needs up to %s of memory, and %s is "
                         "left; take a core with snapcore, and read it on a machine with more",
                         size_text(needed).text, size_text(heap->room.memory_left).text);
    heap->room.memory_left -= needed;
    return true;
}

static void mark(struct live_heap *heap, struct heap_report *report)
{
    const bool has_all_roots = roots_find(&heap->graph, heap->jvm) && heap->jvm->knows_threads &&
                               heap->model->classes_are_whole;
    const struct range span = heap->model->memory.span;
    heap->work.expected_bytes = report->jvm.vitals.heap.used ?: span.end - span.start;
    marking_run(&heap->graph, &heap->work, &heap->marking);
    for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
        report->tiers[tier] = heap->marking.tiers[tier];
        tally_add(&report->live, report->tiers[tier]);
        if (tier_is_unsure(tier))
            tally_add(&report->unsure, report->tiers[tier]);
    }
    judge(heap, has_all_roots, report);
}

bool live_heap_open(struct live_heap *heap, const struct target *target,
                    const struct vm_tables *tables, struct heap_work work, uint64_t memory,
                    struct heap_report *report, struct error *error)
{
    *heap = (struct live_heap){.work = work, .room.memory_left = memory};
    if (!direct_memory_is_offered(target, error))
        return false;
    heap->jvm = jvm_open(target, tables, &report->diagnostics);
    if (!heap->jvm)
        return error_set(error,
                         "no HotSpot JVM was found in process %" PRId32
                         "; `corestack --explain` says why",
                         target->process.pid);
    describe_jvm(heap->jvm, report);
    heap->model = object_model_open(heap->jvm->heap, error);
    if (!heap->model)
        return false;
    graph_init(&heap->graph, heap->model);
    frame_words_init(&heap->frame_words, heap->jvm, heap->model);
    heap->graph.frame_words = &heap->frame_words;
    report->in_full_collection = heap->model->motion == GC_SLIDING;
    if (!report->in_full_collection) {
        if (!reserve_bitmaps(heap, report->jvm.vitals.heap.used, error))
            return false;
        mark(heap, report);
        return true;
    }
    report->diagnostics.incomplete = true;
    diagnostics_warn(&report->diagnostics,
                     "the JVM was inside a full collection, which moves objects, so they cannot be "
                     "counted; capture again with snapcore, which lets a collection end first");
    return true;
}

void live_heap_close(struct live_heap *heap, const struct target *target,
                     struct heap_report *report)
{
    marking_free(&heap->marking);
    room_free(&heap->room);
    frame_words_free(&heap->frame_words);
    graph_deinit(&heap->graph);
    object_model_close(heap->model);
    jvm_close(heap->jvm, &report->arena);
    target_describe(target, &report->arena, &report->process, &report->diagnostics);
}
