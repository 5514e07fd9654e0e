#include "report/view.h"

#include <fnmatch.h>

#include "base/intern.h"
#include "report/application.h"
#include "report/origin.h"
#include "report/shared_stack.h"
#include "report/values.h"

enum { MAX_FOLD_LENGTH = 64, MIN_FOLD_REPEATS = 3, MIN_FOLD_FRAMES = 4 };

struct numbering {
    struct intern sites, places;
    VEC(uint32_t) place_of_site;
    byte_buffer key;
};

void view_key_add(byte_buffer *key, const char *text)
{
    if (!text)
        text = "";
    byte_buffer_append(key, text, strlen(text) + 1);
}

static uint32_t number_place(struct numbering *numbering, const struct source_frame *frame)
{
    const uint64_t numbers[] = {frame->kind == FRAME_NATIVE || !frame->function ? frame->pc : 0,
                                frame->line, frame->kind, frame->approximate,
                                frame->trust == TRUST_SCAN};
    byte_buffer *key = &numbering->key;
    key->count = 0;
    byte_buffer_append(key, numbers, sizeof numbers);
    view_key_add(key, frame->function);
    view_key_add(key, frame->signature);
    view_key_add(key, frame->file);
    return intern_add(&numbering->places, key->items, key->count);
}

static uint32_t number_marked_place(struct numbering *numbering, const struct source_frame *frame,
                                    uint32_t place, bool after_gap)
{
    byte_buffer *key = &numbering->key;
    key->count = 0;
    byte_buffer_append(key, &place, sizeof place);
    VEC_PUSH(key, after_gap);
    for (uint32_t i = 0; i < frame->lock_count; i++) {
        VEC_PUSH(key, (uint8_t)frame->locks[i].action);
        view_key_add(key, frame->locks[i].class_name);
        view_key_add(key, frame->locks[i].mirror_of);
    }
    return intern_add(&numbering->places, key->items, key->count);
}

/* The walk shares the strings of a method or symbol, so most frames need no string compared. */
static struct view_frame number_frame(struct numbering *numbering, const struct source_frame *frame,
                                      bool after_gap)
{
    const uint64_t identity[] = {
        frame->pc,
        frame->offset,
        (uintptr_t)frame->function,
        (uintptr_t)frame->signature,
        (uintptr_t)frame->module,
        (uintptr_t)frame->file,
        (uint64_t)frame->line << 32 | (uint64_t)frame->kind << 24 | (uint64_t)frame->mode << 16 |
            (uint64_t)frame->trust << 8 | (uint64_t)frame->inlined << 2 |
            (uint64_t)frame->approximate << 1 | frame->signal_frame,
    };
    const uint32_t site = intern_add(&numbering->sites, identity, sizeof identity);
    if (site == numbering->place_of_site.count)
        VEC_PUSH(&numbering->place_of_site, number_place(numbering, frame));
    uint32_t place = numbering->place_of_site.items[site];
    if (frame->lock_count || after_gap)
        place = number_marked_place(numbering, frame, place, after_gap);
    return (struct view_frame){frame, site, place & INT32_MAX, after_gap};
}

static bool thread_matches(const struct report_thread *thread, const char *wanted)
{
    char *end;
    const long tid = strtol(wanted, &end, starts_with(wanted, "0x") ? 16 : 10);
    if (!*end && tid > 0 && (tid == thread->tid || tid == thread->host_tid))
        return true;
    return thread->name &&
           (strcmp(wanted, thread->name) == 0 || fnmatch(wanted, thread->name, 0) == 0);
}

bool view_selects(const struct view_filter *filter, const struct report_thread *thread)
{
    VEC_EACH (wanted, &filter->threads)
        if (thread_matches(thread, *wanted))
            return true;
    return filter->threads.count == 0;
}

static bool is_shown(const struct source_frame *frame, enum frame_filter filter)
{
    return filter == FRAMES_ALL ||
           frame->kind == (filter == FRAMES_JAVA ? FRAME_JAVA : FRAME_NATIVE);
}

static struct view_thread filter_thread(struct view *view, struct numbering *numbering,
                                        const struct report_thread *thread,
                                        const struct view_filter *filter)
{
    struct view_frame *frames = arena_alloc(&view->arena, thread->frame_count * sizeof *frames);
    size_t count = 0;
    bool after_gap = false;
    for (size_t i = 0; i < thread->frame_count; i++) {
        after_gap |= thread->frames[i].after_gap;
        if (is_shown(&thread->frames[i], filter->frames)) {
            frames[count++] = number_frame(numbering, &thread->frames[i], after_gap);
            after_gap = false;
        }
    }
    const bool cut = filter->depth && count > filter->depth;
    const bool only_cut = cut && thread->end == END_COMPLETE;
    return (struct view_thread){
        .frames = frames,
        .frame_count = (uint32_t)(cut ? filter->depth : count),
        .uncut_count = (uint32_t)count,
        .kernel_frame_count = filter->frames == FRAMES_JAVA ? 0 : thread->kernel_frame_count,
        .end = only_cut ? END_TRUNCATED : thread->end,
        .end_reason = only_cut ? "the limit set by --depth" : thread->end_reason,
    };
}

void view_build(struct view *view, const struct report *report, const struct view_filter *filter)
{
    *view = (struct view){0};
    struct numbering numbering = {0};
    AUTO_FREE const struct view_thread **first_sharers =
        xcalloc(report->shared_stack_count + 1, sizeof *first_sharers);
    view->all = xcalloc(report->threads.count + 1, sizeof *view->all);
    VEC_EACH (thread, &report->threads) {
        struct view_thread *shown = &view->all[(*thread)->index];
        const struct shared_stack *shared = (*thread)->shared;
        const struct view_thread *twin = shared ? first_sharers[shared->number] : NULL;
        *shown = twin ? *twin : filter_thread(view, &numbering, *thread, filter);
        shown->thread = *thread;
        shown->selected = view_selects(filter, *thread);
        if (shared && !twin)
            first_sharers[shared->number] = shown;
        while (*thread == report->crash.thread && shown->first_own < shown->uncut_count &&
               (size_t)(shown->frames[shown->first_own].frame - (*thread)->frames) <
                   report->crash.frame)
            shown->first_own++;
        if (shown->selected) {
            VEC_PUSH(&view->threads, shown);
            view->short_stacks += (*thread)->end != END_COMPLETE;
        }
    }
    view->site_count = numbering.sites.count;
    intern_free(&numbering.sites);
    intern_free(&numbering.places);
    VEC_FREE(&numbering.place_of_site);
    VEC_FREE(&numbering.key);
}

void view_free(struct view *view)
{
    VEC_FREE(&view->threads);
    free(view->all);
    arena_free(&view->arena);
}

const struct view_thread *view_find(const struct view *view, const struct report_thread *thread)
{
    return &view->all[thread->index];
}

/* Every kind of wait in java.util.concurrent ends in these, so they do not tell which it is. */
static bool only_parks(const struct source_frame *frame)
{
    static const char *const functions[] = {"jdk.internal.misc.Unsafe.park",
                                            "sun.misc.Unsafe.park",
                                            "java.util.concurrent.locks.LockSupport.",
                                            "java.util.concurrent.locks.AbstractQueued",
                                            "java.util.concurrent.ForkJoinPool.managedBlock",
                                            "java.util.concurrent.ForkJoinPool.unmanagedBlock",
                                            "java.util.concurrent.CompletableFuture$Signaller.",
                                            NULL};
    return frame->function && starts_with_any(frame->function, functions);
}

const struct view_frame *view_whereabouts(const struct view_thread *shown)
{
    const struct view_frame *best = NULL;
    for (size_t i = shown->first_own;
         i < shown->uncut_count && !(best && frame_in_program(best->frame)); i++) {
        const struct source_frame *frame = shown->frames[i].frame;
        if (!best || frame_in_program(frame) ||
            (frame->kind == FRAME_JAVA &&
             (best->frame->kind != FRAME_JAVA || only_parks(best->frame))) ||
            (frame_in_libc(best->frame) && !frame_in_libc(frame)))
            best = &shown->frames[i];
    }
    return best;
}

const struct view_frame *view_application_frame(const struct view_thread *shown)
{
    for (size_t i = shown->first_own; i < shown->uncut_count; i++)
        if (frame_in_application(shown->frames[i].frame))
            return &shown->frames[i];
    return view_whereabouts(shown);
}

struct fold view_fold(const struct view_frame *frames, size_t count)
{
    struct fold best = {1, 1};
    for (size_t length = 1; length <= MIN(MAX_FOLD_LENGTH, count / MIN_FOLD_REPEATS); length++) {
        if (best.repeats > 1 && length % best.length == 0 &&
            length * 2 <= best.length * best.repeats)
            continue; /* It would only find the same run again. */
        size_t end = length;
        while (end < count && frames[end].place == frames[end - length].place &&
               frame_values_equal(frames[end].frame->values, frames[end - length].frame->values))
            end++;
        if (end < length * MIN_FOLD_REPEATS)
            continue;
        const size_t covered = end - end % length;
        if (covered >= MIN_FOLD_FRAMES && covered > best.length * best.repeats)
            best = (struct fold){length, end / length};
    }
    return best;
}
