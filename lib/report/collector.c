#include "report/collector.h"

#include "report/origin.h"
#include "report/waits.h"

/* JDK 8 counts a thread as running while it waits for the lock under which it reports its stop. */
bool thread_holds_up_safepoint(const struct report_thread *thread)
{
    if (!thread->java.holds_up_safepoint || !thread->in_futex)
        return thread->java.holds_up_safepoint;
    for (size_t i = 0; i < thread->frame_count && thread->frames[i].kind == FRAME_NATIVE; i++) {
        const char *function = thread->frames[i].function;
        if (function && starts_with(function, "SafepointSynchronize::block"))
            return false;
    }
    return true;
}

bool thread_waits_for_memory(const struct report_thread *thread)
{
    if (!thread->is_java || !thread->in_futex)
        return false;
    for (size_t i = 0; i < thread->frame_count && thread->frames[i].kind == FRAME_NATIVE; i++) {
        const char *function = thread->frames[i].function;
        if (function && frame_in_jvm(&thread->frames[i]) &&
            (starts_with(function, "MemAllocator::") || strstr(function, "mem_allocate") ||
             strstr(function, "attempt_allocation")))
            return true;
    }
    return false;
}

static bool reaches(uint64_t part, uint64_t whole, unsigned percent)
{
    return (double)part * 100 >= (double)whole * percent;
}

/* What can be allocated before the next full collection, if all of it lives. */
static uint64_t room_left(const struct jvm_vitals *vitals)
{
    const struct heap_use *heap = &vitals->heap;
    const uint64_t room = heap->tenured_max - heap->tenured_used;
    if (heap->tenured_max == heap->max)
        return room;
    const uint64_t young_used = heap->used - MIN(heap->used, heap->tenured_used);
    const uint64_t eden = MIN(vitals->eden_capacity, heap->max);
    return room + eden - MIN(eden, young_used);
}

/* A healthy heap is full too, of garbage, until a collection has ended. So what counts is what the
 * last full collection left; or, since a concurrent collector has none, that threads must wait. */
static bool heap_is_full(const struct jvm_vitals *vitals, bool allocating, bool threads_stall)
{
    /* Shenandoah keeps 5% of the heap for itself. */
    enum { FULL = 95, FULL_BUT_RESERVE = 92, FULL_AFTER_ERROR = 85 };
    const struct heap_use *heap = &vitals->heap;
    const struct full_collection *last = &vitals->last_full;
    const bool failed = vitals->other_memory_errors > 0;
    if (!heap->known ||
        !reaches(heap->tenured_used, heap->tenured_max, failed ? FULL_AFTER_ERROR : FULL))
        return false;
    if (!last->known)
        return failed
                   ? allocating || reaches(heap->tenured_used, heap->tenured_max, FULL_BUT_RESERVE)
                   : threads_stall;
    const bool close = last->respite_ns <= last->duration_ns;
    if (last->in_progress)
        return close && !last->by_request;
    return last->is_latest || close || (failed && reaches(heap->tenured_used, heap->max, FULL));
}

struct memory_verdict collector_judge(const struct report *report)
{
    enum {
        MIN_FULL_COLLECTIONS = 3,
        MIN_UPTIME_MS = 2000,
        MOSTLY_PAUSED = 67,
        SCANT_ROOM = 10,
        HALF_FULL = 45
    };
    const struct jvm_vitals *vitals = &report->jvm.vitals;
    const struct heap_use *heap = &vitals->heap;
    const struct full_collection *last = &vitals->last_full;
    bool allocating = false, at_work = report->jvm.collecting;
    VEC_EACH (thread, &report->threads) {
        const enum java_activity activity = (*thread)->java.activity;
        allocating |= thread_waits_for_memory(*thread);
        at_work |= (activity == ACTIVITY_JAVA || activity == ACTIVITY_VM) &&
                   !thread_is_service(report, *thread);
    }
    at_work |= allocating;
    const bool stalls = allocating && !vitals->knows_full_collections && vitals->knows_pauses &&
                        !report_in_safepoint(&report->jvm);
    struct memory_verdict verdict = {.heap_full = heap_is_full(vitals, allocating, stalls)};
    /* The JVM counts its first few errors for Metaspace as errors for the heap. */
    verdict.out_of_metaspace =
        vitals->metaspace_errors || (vitals->other_memory_errors && last->for_metaspace);
    /* An array that doubles can fail in a heap that is half empty. */
    verdict.out_of_memory =
        vitals->other_memory_errors &&
        (verdict.heap_full || (heap->known && last->known && last->is_latest && !last->by_request &&
                               !verdict.out_of_metaspace && !last->in_progress &&
                               reaches(heap->tenured_used, heap->max, HALF_FULL)));
    verdict.back_to_back =
        last->known && vitals->full_collections >= MIN_FULL_COLLECTIONS && at_work &&
        last->respite_ns <= last->duration_ns &&
        (last->in_progress
             ? !last->by_request
             : verdict.heap_full && !reaches(room_left(vitals), heap->max, SCANT_ROOM));
    verdict.thrashing = verdict.back_to_back ||
                        (at_work && vitals->knows_pauses && vitals->uptime_ms >= MIN_UPTIME_MS &&
                         reaches(vitals->pause_ms, vitals->uptime_ms, MOSTLY_PAUSED));
    return verdict;
}
