#include "stacks/stacks.h"

#include "crash/crash.h"
#include "hotspot/frames/chunk_walk.h"
#include "hotspot/frames/locals.h"
#include "stacks/activity.h"
#include "stacks/mutex.h"
#include "stacks/survey_frames.h"
#include "stacks/thread_reader.h"
#include "stacks/vm_operation.h"

/* Equal stacks of virtual threads count once. */
enum { MAX_FRAMES_IN_REPORT = 1 << 23 };
/* A survey keeps less of a stack that it does not share, and most stacks are among the first few.
 */
enum { MAX_SHARED_IN_SURVEY = 1 << 12 };

struct walk {
    struct stack_source source;
    struct report *report;
    struct thread_reader reader;
    struct stack stack;
    frame_stack frozen;
    frame_list described;
    size_t dropped; /* Frames of this stack that a survey described, and did not keep. */
    struct survey_frames loan;
    size_t frames_left;
    VEC(struct report_thread *) mounted;
    struct addrmap paired; /* JavaThreads that have a native thread. */
    bool ids_differ;       /* The JVM knows its threads by other ids than the capture does. */
    bool unmounted;        /* The thread at hand is a virtual one that no carrier has. */
    size_t cut_stacks;     /* By the limit on frames. */
    size_t forgotten;      /* Unmounted threads that a survey has left out of its report. */

    const struct view_filter *values_of;
    struct locals *locals; /* The JVM has them only while the thread at hand is one of those. */

    const struct thread *crashed; /* NULL if none did, or if only its stack can tell. */
    const struct frame *faulting; /* Of the thread at hand, if it crashed. */
};

static void describe_frame(struct walk *walk, const struct frame *frame, const struct frame *callee)
{
    const struct unwinder *unwinder = walk->source.unwinder;
    const struct java_thread *java = walk->source.java;
    frame_list *out = &walk->described;
    const size_t first = out->count;
    if (frame->site)
        frame_describe(walk->source.jvm, java ? java->address : 0, frame, callee, out);
    else
        unwinder->describe(unwinder->self, frame->pc, frame->interrupted, walk->faulting != NULL,
                           &walk->report->arena, out);
    for (size_t i = first; i < out->count; i++)
        out->items[i].trust = frame->trust;
    out->items[first].after_gap = frame->after_gap;
    VEC_LAST(out)->signal_frame = frame->signal_frame;
    if (!unwinder)
        walk->dropped += survey_frames_thin(out, first);
}

static bool is_stack_full(const struct walk *walk)
{
    return walk->described.count + walk->dropped >=
           MIN(walk->unmounted ? SIZE_MAX : walk->frames_left, MAX_FRAMES_PER_THREAD);
}

static void describe_frames(struct walk *walk, const struct frame *frames, size_t count,
                            struct report_thread *thread)
{
    for (size_t i = 0; i < count && !is_stack_full(walk); i++) {
        if (walk->faulting && &frames[i] == walk->faulting) {
            walk->report->crash.thread = thread;
            walk->report->crash.frame = walk->described.count;
        }
        describe_frame(walk, &frames[i], i ? &frames[i - 1] : NULL);
    }
}

static void count_frames(struct walk *walk)
{
    walk->frames_left -= MIN(walk->frames_left, walk->described.count + walk->dropped);
    walk->dropped = 0;
}

/* Moves what has been described into the thread. Past the report's limit an unmounted thread keeps
 * what a survey does, so that its locks are still checked. */
static void finish_stack(struct walk *walk, struct report_thread *thread, const char *lost)
{
    frame_list *frames = &walk->described;
    struct arena *arena = &walk->report->arena;
    const bool abridged = walk->unmounted && frames->count > walk->frames_left;
    if (abridged || is_stack_full(walk)) {
        walk->cut_stacks++;
        thread->end = END_TRUNCATED;
        thread->end_reason = "the limit on frames was reached";
    } else if (lost) {
        thread->end = END_LOST;
        const struct capture_note *capture = &walk->source.target->capture;
        const bool hurried = capture->missing_bytes || capture->stale_bytes;
        thread->end_reason = arena_printf(arena, "%s%s", lost,
                                          hurried ? "; a longer --max-pause may capture it" : "");
    }
    count_frames(walk);
    if (abridged || !walk->source.unwinder) {
        survey_frames_lend(&walk->loan, arena, thread, frames);
        return;
    }
    thread->frames = arena_copy(arena, frames->items, frames->count * sizeof *frames->items);
    thread->frame_count = frames->count;
    frames->count = 0;
}

/* Leaves them in `walk->frozen`. Returns why they are not whole, or NULL. */
static const char *walk_frozen_frames(struct walk *walk, uint64_t object)
{
    return chunk_walk(walk->source.jvm, object, walk->source.thread->signature_mask, &walk->frozen);
}

/* Values take most of the time of a walk, and their limit must not go to threads that are not
 * shown. */
static void choose_values(struct walk *walk, const struct report_thread *thread)
{
    if (!walk->locals || !walk->values_of->threads.count)
        return;
    struct report_thread identity = *thread;
    identity.name = thread_object_name(&walk->reader, identity);
    if (!thread->java.is_virtual && walk->source.java->tid != thread->tid) {
        identity.host_tid = thread->tid;
        identity.tid = walk->source.java->tid;
    }
    walk->source.jvm->locals = view_selects(walk->values_of, &identity) ? walk->locals : NULL;
}

static void begin_virtual_thread(struct walk *walk, struct report_thread *thread, uint64_t object)
{
    thread->is_java = thread->java.is_virtual = true;
    thread->java.thread_object = object;
    choose_values(walk, thread);
}

static bool share_stack(struct walk *walk, struct report_thread *thread)
{
    struct equal_stacks *stacks = &walk->reader.stacks;
    if (is_stack_full(walk) || walk->described.count > walk->frames_left ||
        (!walk->source.unwinder && stacks->count == MAX_SHARED_IN_SURVEY) ||
        !equal_stacks_store(stacks, walk->report, &walk->described, thread))
        return false;
    count_frames(walk);
    walk->described.count = 0;
    return true;
}

static void add_unmounted_thread(void *context, uint64_t object)
{
    struct walk *walk = context;
    struct jvm *jvm = walk->source.jvm;
    struct report_thread passing = {0};
    struct report_thread *thread =
        walk->reader.forgets_threads ? &passing : report_add_thread(walk->report);
    begin_virtual_thread(walk, thread, object);
    const char *lost = walk_frozen_frames(walk, object);
    const bool may_share = !lost && !jvm->locals;
    if (!may_share || !equal_stacks_recall(&walk->reader.stacks, jvm, &walk->frozen, thread)) {
        describe_frames(walk, walk->frozen.items, walk->frozen.count, thread);
        if (!may_share || !share_stack(walk, thread))
            finish_stack(walk, thread, lost);
    }
    thread_object_describe(&walk->reader, thread);
    if (thread != &passing)
        return;
    lock_owners_read_ahead(&walk->reader, thread);
    walk->loan.borrower = NULL;
    walk->forgotten++;
}

static size_t count_above_entry(const frame_stack *frames)
{
    size_t count = 0;
    while (count < frames->count &&
           !(frames->items[count].site && frames->items[count].site->kind == SITE_CONTINUATION))
        count++;
    return count;
}

/* Gives the frames above the continuation's entry to the virtual thread, and returns their count.
 */
static size_t split_off_virtual_thread(struct walk *walk, struct report_thread *carrier)
{
    struct stack *stack = &walk->stack;
    struct frame *frames = stack->frames.items;
    const uint64_t object = vthread_mounted_on(&walk->reader, carrier->java.vm_thread);
    size_t above = count_above_entry(&stack->frames);
    const bool has_entry = above < stack->frames.count;
    if (!object && has_entry && frames[above].after_frozen && !stack->lost) {
        stack->lost = "frames of a continuation are frozen in the heap";
        frames[above].after_gap = true;
    }
    if (!object)
        return 0;
    struct report_thread *thread = arena_alloc(&walk->report->arena, sizeof *thread);
    VEC_PUSH(&walk->mounted, thread);
    thread->java.carrier = carrier;
    carrier->java.mounted = thread;
    begin_virtual_thread(walk, thread, object);

    /* Without an entry it is about to run, or has just stopped: all of its frames are frozen. */
    if (!has_entry && !stack->lost)
        above = 0;
    /* They are read even if they will not be shown, since a survey loses what a walk does not. */
    const char *lost = walk_frozen_frames(walk, object);
    size_t shown = above;
    if (has_entry ? !chunk_walk_join(walk->source.jvm, frames, &shown, &walk->frozen)
                  : stack->lost != NULL) {
        walk->frozen.count = 0;
        lost = FRAMES_IN_TRANSIT;
    }
    describe_frames(walk, frames, shown, thread);
    describe_frames(walk, walk->frozen.items, walk->frozen.count, thread);
    finish_stack(walk, thread, stack->lost ? stack->lost : lost);
    thread_object_describe(&walk->reader, thread);
    return above;
}

static struct report_thread *add_platform_thread(struct report *report, const struct target *target,
                                                 const struct thread *thread)
{
    struct report_thread *out = report_add_thread(report);
    out->tid = thread->tid;
    out->host_tid = thread->host_tid;
    out->name = arena_strdup(&report->arena, thread->name);
    out->in_futex = arch_awaited_futex(target->arch, &target->memory, thread) != 0;
    out->futex_timed = thread->futex_timed;
    out->in_system_call = arch_in_system_call(target->arch, &target->memory, thread);
    out->kernel_frame_count = (uint32_t)thread->kernel_frame_count;
    out->kernel_frames =
        arena_alloc(&report->arena, thread->kernel_frame_count * sizeof *out->kernel_frames);
    for (size_t i = 0; i < thread->kernel_frame_count; i++)
        out->kernel_frames[i] = arena_strdup(&report->arena, thread->kernel_frames[i]);
    return out;
}

static void walk_platform_thread(struct walk *walk)
{
    const struct stack_source *source = &walk->source;
    struct report *report = walk->report;
    struct report_thread *thread = add_platform_thread(report, source->target, source->thread);
    const frame_stack *frames = &walk->stack.frames;
    if (!walk->frames_left) {
        finish_stack(walk, thread, NULL);
        return;
    }
    stack_walk(source, &walk->stack);
    if (!report->crash.thread && (walk->crashed ? walk->crashed == source->thread
                                                : crash_shows_in(source, &walk->stack, report))) {
        const size_t faulting = crash_describe(source, &walk->stack, report);
        walk->faulting = faulting < frames->count ? &frames->items[faulting] : NULL;
        report->crash.thread = thread;
    }
    size_t first = 0;
    thread->is_java = source->jvm && source->java;
    if (thread->is_java) {
        thread->java.vm_thread = source->java->address;
        thread->java.last_java_sp = source->java->anchor.sp;
        first = split_off_virtual_thread(walk, thread);
        choose_values(walk, thread);
    }
    if (frames->count)
        describe_frames(walk, frames->items + first, frames->count - first, thread);
    finish_stack(walk, thread, walk->stack.lost);
    walk->faulting = NULL;
    if (source->jvm && thread->is_java)
        thread_object_describe(&walk->reader, thread);
}

/* The JVM lists a thread until it detaches, even if its native thread is long gone. Its stack may
 * be another thread's by now, so any Java frames that it had are not read. */
static void add_unpaired_thread(struct walk *walk, const struct java_thread *java)
{
    struct report_thread *thread = report_add_thread(walk->report);
    thread->tid = java->tid;
    thread->is_java = true;
    thread->java.vm_thread = java->address;
    thread_object_describe(&walk->reader, thread);
    /* A damaged core may just have lost the thread's registers, and a forked child has other ids.
     */
    thread->java.left_attached = thread->java.activity == ACTIVITY_NATIVE && !walk->ids_differ &&
                                 !walk->source.target->diagnostics.incomplete;
    if (!thread->java.left_attached || java->anchor.sp) {
        thread->end = END_LOST;
        thread->end_reason =
            "the JVM lists this thread, but the capture has no native thread for it";
    }
}

static void finish_java(struct walk *walk)
{
    struct thread_reader *reader = &walk->reader;
    VEC_EACH (thread, &walk->mounted)
        report_append_thread(walk->report, *thread);
    walk->unmounted = true;
    const size_t first_unmounted = walk->report->threads.count;
    survey_frames_recall(&walk->loan, &walk->report->arena);
    lock_owners_begin(reader);
    vthreads_list(reader, add_unmounted_thread, walk);
    survey_frames_recall(&walk->loan, &walk->report->arena);
    vthreads_order(reader, first_unmounted);
    lock_owners_find(reader);
    safepoint_describe(reader);
    vm_operation_describe(reader->vm, walk->source.unwinder, walk->report);
}

/* Without an `unwinder` it is a survey, and the report can only be freed. */
static struct survey_result analyse(const struct target *target, const struct vm_tables *tables,
                                    const struct unwinder *unwinder, const struct survey *options,
                                    struct report *report)
{
    struct jvm *jvm = jvm_open(target, tables, &report->diagnostics);
    struct walk walk = {
        .source = {target, unwinder, jvm, NULL, NULL},
        .report = report,
        .frames_left = MAX_FRAMES_IN_REPORT,
        .values_of = options->values_of,
        .crashed = crash_find_thread(target, jvm),
    };
    report->jvm.present = tables != NULL;
    if (jvm && options->values_of) {
        locals_begin(jvm);
        walk.locals = jvm->locals;
    }
    if (jvm) {
        thread_reader_init(&walk.reader, jvm, report);
        walk.reader.trail = options->trail;
        walk.reader.may_forget_threads = !options->keeps_threads;
        trail_start(options->trail, &jvm->heap->gc);
    }
    for (size_t i = 0; i < target->threads.count; i++) {
        const struct java_thread *java = jvm ? jvm->on_kernel_thread[i] : NULL;
        walk.source.thread = &target->threads.items[i];
        walk.source.java = java;
        if (java) {
            addrmap_add(&walk.paired, java->address, 0);
            walk.ids_differ |= java->tid != target->threads.items[i].tid;
        }
        walk_platform_thread(&walk);
    }
    struct thread lost = {.no_registers = "the core has no registers"};
    if (jvm && jvm->threads.count) {
        VEC_EACH (java, &jvm->threads) {
            if (!target->threads.count) {
                lost.tid = java->tid;
                walk.source.thread = &lost;
                walk.source.java = java;
                walk_platform_thread(&walk);
            } else if (!addrmap_find(&walk.paired, java->address)) {
                add_unpaired_thread(&walk, java);
            }
        }
        finish_java(&walk);
    }
    if (walk.cut_stacks) {
        diagnostics_warn(&report->diagnostics,
                         "the limit on frames cut %zu stack%s short; locks and waits in the "
                         "missing frames may not be checked",
                         walk.cut_stacks, walk.cut_stacks == 1 ? "" : "s");
        report->diagnostics.incomplete = true;
    }
    activity_describe(target, report);
    crash_finish(target, jvm, unwinder != NULL, report);
    if (unwinder)
        unwinder->list_modules(unwinder->self, &report->arena, &report->modules);
    target_describe(target, &report->arena, &report->process, &report->diagnostics);
    if (jvm) {
        inner_ids_restore(target, jvm->on_kernel_thread, report);
        own_names_restore(&walk.reader);
    }
    if (target->threads.count)
        mutex_waits_find(target, report);

    thread_reader_deinit(&walk.reader);
    locals_end(walk.locals);
    jvm_close(jvm, &report->arena);
    VEC_FREE(&walk.stack.frames);
    VEC_FREE(&walk.frozen);
    VEC_FREE(&walk.described);
    VEC_FREE(&walk.loan.frames);
    VEC_FREE(&walk.mounted);
    addrmap_free(&walk.paired);
    return (struct survey_result){report->threads.count + walk.forgotten,
                                  MAX_FRAMES_IN_REPORT - walk.frames_left,
                                  walk.reader.missed_threads};
}

void stacks_analyse(const struct target *target, const struct vm_tables *tables,
                    const struct unwinder *unwinder, struct report *report)
{
    analyse(target, tables, unwinder, &(struct survey){.keeps_threads = true}, report);
}

void stacks_analyse_with_values(const struct target *target, const struct vm_tables *tables,
                                const struct unwinder *unwinder, const struct view_filter *chosen,
                                struct report *report)
{
    analyse(target, tables, unwinder, &(struct survey){.values_of = chosen, .keeps_threads = true},
            report);
}

struct survey_result stacks_survey(const struct target *target, const struct vm_tables *tables,
                                   const struct survey *survey)
{
    struct report report = {0};
    const struct survey_result result = analyse(target, tables, NULL, survey, &report);
    report_free(&report);
    return result;
}
