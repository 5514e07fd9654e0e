/* Findings that work cannot get the threads that it needs: a pool's workers, the carriers of
 * virtual threads, or the collector. */
#include "render/findings/contention.h"
#include "render/phrases.h"
#include "report/waits.h"

enum { LINES_OF_THREAD = 2 };

/* The finding's threads are first the `culprits`, then those that suffer. */
struct starvation {
    const struct report_pool *pool;
    size_t culprits;
    bool on_own_queue, timed;
    bool unproven; /* The tasks were not found in the queue. */
};

static void add(struct printer *printer, struct finding finding, struct starvation starvation)
{
    finding.kind = FINDING_STARVATION;
    finding.severe = true;
    finding.data = arena_copy(&printer->arena, &starvation, sizeof starvation);
    findings_add(printer, finding);
}

/* A few culprits are told one by one with what they wait for, and many by their places. */
static void print_starvation(const struct printer *printer, const struct finding *findings,
                             size_t count, size_t lines)
{
    enum { MAX_TOLD_SINGLY = 2, MAX_LINES = 12 };
    struct writer *out = printer->out;
    const size_t share = MIN(MAX(lines / count, 6), MAX_LINES);
    const size_t listed = MIN(count, MAX(lines / share, 1));
    for (const struct finding *finding = findings; finding < findings + listed; finding++) {
        const size_t culprits = ((const struct starvation *)finding->data)->culprits;
        const size_t start = out->lines;
        begin_finding(printer, finding);
        for (size_t i = 0; culprits <= MAX_TOLD_SINGLY && i < culprits; i++)
            print_doing(printer, finding->threads.items[i]);
        if (culprits > MAX_TOLD_SINGLY)
            print_places(printer, finding->threads.items, culprits, "stuck", 2 * LINES_OF_THREAD);
        const size_t used = out->lines - start + LINES_OF_THREAD;
        if (culprits < finding->threads.count)
            print_places(printer, finding->threads.items + culprits,
                         finding->threads.count - culprits, "held up", share - MIN(share, used));
        end_section(out);
    }
    print_omission(out, count - listed, "more starved pool");
}

static void put_all(struct writer *out, size_t count, const char *noun)
{
    if (count == 1)
        writer_printf(out, "the only %s", noun);
    else
        writer_printf(out, "all %zu %ss", count, noun);
}

static void put_pool_text(const struct printer *printer, const struct finding *finding)
{
    struct writer *out = printer->out;
    const struct starvation *starvation = finding->data;
    const bool one = starvation->culprits == 1;
    put_all(out, starvation->culprits, "worker");
    writer_put(out, " of ");
    put_pool(out, starvation->pool);
    if (starvation->unproven)
        writer_printf(out, " wait%s for tasks that no thread runs, perhaps deep in its own queue",
                      one ? "s" : "");
    else if (starvation->on_own_queue)
        writer_printf(out, " wait%s%s for tasks in its own queue", one ? "s" : "",
                      starvation->timed ? " with a timeout" : "");
    else
        writer_printf(out, " %s stuck%s, and threads wait for tasks in its queue",
                      one ? "is" : "are", starvation->timed ? " until a timeout" : "");
    writer_printf(out, " (%" PRId64 " queued)", starvation->pool->queued);
}

static struct finding starved_pool(void)
{
    return (struct finding){.label = "starved pool",
                            .counted = true,
                            .put_text = put_pool_text,
                            .print = print_starvation};
}

static void find_starved_pool(struct printer *printer, const struct report_pool *pool)
{
    struct finding finding = starved_pool();
    struct starvation starvation = {.pool = pool, .on_own_queue = true};
    VEC_EACH (thread, &printer->report->threads) {
        if ((*thread)->pool != pool || thread_is_lent_by_pool(*thread))
            continue;
        VEC_PUSH(&finding.threads, *thread);
        starvation.on_own_queue &= (*thread)->wait.pool == pool;
        starvation.timed |= (*thread)->wait.pool && (*thread)->wait.timed;
    }
    starvation.culprits = finding.threads.count;
    VEC_EACH (thread, &printer->report->threads)
        if ((*thread)->wait.pool == pool && (*thread)->pool != pool)
            VEC_PUSH(&finding.threads, *thread);
    add(printer, finding, starvation);
}

static bool awaits_task_without_runner(const struct report_thread *thread)
{
    const struct report_wait *wait = &thread->wait;
    return wait->pool || (wait->kind == WAIT_OWNERLESS && wait->lock.class_name &&
                          strcmp(wait->lock.class_name, "java.util.concurrent.FutureTask") == 0);
}

/* Only the head of a long queue is searched. What is past that is told as a likelihood, and only if
 * the tasks could be in no other pool. */
static void find_backlogged_pool(struct printer *printer)
{
    enum { LONG_QUEUE = 5000 };
    const struct report_pool *pool = NULL;
    VEC_EACH (each, &printer->report->pools) {
        if (!(*each)->queued || (*each)->scheduled)
            continue;
        if (pool)
            return;
        pool = *each;
    }
    if (!pool || pool->queued < LONG_QUEUE || !pool_is_full(pool))
        return;
    struct finding finding = starved_pool();
    VEC_EACH (thread, &printer->report->threads)
        if ((*thread)->pool == pool && awaits_task_without_runner(*thread))
            VEC_PUSH(&finding.threads, *thread);
    if (finding.threads.count == pool->size)
        add(printer, finding,
            (struct starvation){.pool = pool, .culprits = pool->size, .unproven = true});
    else
        VEC_FREE(&finding.threads);
}

/* Whether it waits by the program's doing, and not for a collection or for a monitor whose owner
 * will soon let go. An owner that is virtual and unmounted needs a carrier first. */
static bool is_held_back(const struct report_thread *thread)
{
    enum { MAX_CHAIN = 16 };
    for (unsigned i = 0; thread->wait.kind == WAIT_MONITOR; i++) {
        if (!thread->wait.owner || i == MAX_CHAIN)
            return thread->wait.owner;
        thread = thread_running_on(thread->wait.owner);
    }
    const struct report_thread *platform = thread->java.carrier ?: thread;
    if (platform->java.is_virtual)
        return true;
    return platform->in_system_call &&
           (platform->java.activity == ACTIVITY_NATIVE ||
            (thread->java.state > JAVA_RUNNABLE && thread->java.state != JAVA_BLOCKED));
}

/* A virtual thread's sockets do not block: where it must wait, it parks. A thread that a pause
 * meets in one of their calls, or in a call on a file's name, was about to return from it. */
static bool is_in_brief_call(const struct report_thread *thread)
{
    static const char *const calls[] = {"sun.nio.ch.Net.",
                                        "sun.nio.ch.SocketDispatcher.",
                                        "sun.nio.ch.UnixDispatcher.",
                                        "sun.nio.ch.DatagramChannelImpl.",
                                        "sun.nio.ch.IOUtil.",
                                        "sun.nio.ch.EPoll.ctl",
                                        "sun.nio.fs.",
                                        "java.io.UnixFileSystem.",
                                        NULL};
    const struct source_frame *top = thread_top_java_frame(thread);
    return top && starts_with_any(top->function, calls);
}

/* A virtual thread that sleeps on its carrier could not unmount. */
static bool pins_carrier(const struct report_thread *thread)
{
    return thread->java.carrier->in_system_call && !is_in_brief_call(thread) &&
           is_held_back(thread);
}

static void put_carriers_text(const struct printer *printer, const struct finding *finding)
{
    const struct starvation *starvation = finding->data;
    const size_t queued = (size_t)starvation->pool->queued;
    writer_printf(printer->out, "every carrier (%zu) is pinned, and ", starvation->culprits);
    writer_count(printer->out, queued, "virtual thread");
    writer_put(printer->out, queued == 1 ? " queues to run" : " queue to run");
}

static void find_pinned_carriers(struct printer *printer, const struct report_pool *pool)
{
    struct finding finding = {
        .label = "every carrier pinned", .put_text = put_carriers_text, .print = print_starvation};
    VEC_EACH (thread, &printer->report->threads)
        if ((*thread)->pool == pool && (*thread)->java.mounted &&
            pins_carrier((*thread)->java.mounted))
            VEC_PUSH(&finding.threads, (*thread)->java.mounted);
    if (finding.threads.count < pool->size) {
        VEC_FREE(&finding.threads);
        return;
    }
    VEC_EACH (thread, &printer->report->threads)
        if ((*thread)->java.is_virtual && !(*thread)->java.carrier &&
            (*thread)->java.state == JAVA_RUNNABLE)
            VEC_PUSH(&finding.threads, *thread);
    add(printer, finding, (struct starvation){.pool = pool, .culprits = pool->size});
}

/* In the GCLocker (gcLocker.cpp) or ZGC's equivalent, to allocate or to enter a critical region. */
static bool waits_for_critical_regions(const struct report_thread *thread)
{
    static const char *const functions[] = {
        "GC_locker::stall_until_clear", "GC_locker::jni_lock", "GCLocker::stall_until_clear",
        "GCLocker::jni_lock",           "GCLocker::block",     "GCLocker::enter_slow",
        "ZJNICritical::block",          "ZJNICritical::enter", NULL};
    /* Without generations, ZGC's driver waits on a monitor of its own for nothing else. */
    static const char *const drivers[] = {"ZDriver::gc(", "XDriver::gc(", NULL};
    bool on_monitor = false;
    for (size_t i = 0; i < thread->frame_count && thread->frames[i].kind == FRAME_NATIVE; i++) {
        const char *function = thread->frames[i].function ?: "";
        if (starts_with_any(function, functions) ||
            (on_monitor && starts_with_any(function, drivers)))
            return true;
        on_monitor = starts_with(function, "Monitor::wait");
    }
    return false;
}

/* Only the first thread to ask for a collection waits in the GCLocker of JDK 25, and none under
 * ZGC. The others sleep where they allocate. */
static bool waits_to_allocate(const struct report_thread *thread)
{
    for (size_t i = 0; i < thread->frame_count && thread->frames[i].kind == FRAME_NATIVE; i++) {
        const char *function = thread->frames[i].function;
        if (function &&
            (strstr(function, "mem_allocate") || starts_with(function, "MemAllocator::")))
            return (thread->java.carrier ? thread->java.carrier : thread)->in_system_call;
    }
    return false;
}

static void put_critical_text(const struct printer *printer, const struct finding *finding)
{
    struct writer *out = printer->out;
    const size_t culprits = ((const struct starvation *)finding->data)->culprits;
    put_thread(out, finding->threads.items[0]);
    if (culprits > 1)
        writer_printf(out, " and %zu more", culprits - 1);
    writer_printf(out, " hold%s up a collection in a JNI critical region, and so ",
                  culprits == 1 ? "s" : "");
    writer_count(out, finding->threads.count - culprits, "thread");
}

static void find_critical_regions(struct printer *printer)
{
    struct finding finding = {.label = "a collection held up by JNI",
                              .put_text = put_critical_text,
                              .print = print_starvation};
    VEC_EACH (thread, &printer->report->threads)
        if ((*thread)->java.in_critical_region)
            VEC_PUSH(&finding.threads, thread_running_on(*thread));
    const size_t culprits = finding.threads.count;
    bool held_up = false;
    VEC_EACH (thread, &printer->report->threads) {
        const bool waits = culprits && waits_for_critical_regions(*thread);
        held_up |= waits;
        if ((*thread)->is_java && (waits || (culprits && waits_to_allocate(*thread))))
            VEC_PUSH(&finding.threads, *thread);
    }
    if (held_up && finding.threads.count > culprits)
        add(printer, finding, (struct starvation){.culprits = culprits});
    else
        VEC_FREE(&finding.threads);
}

void find_starvation(struct printer *printer)
{
    find_critical_regions(printer);
    VEC_EACH (pool, &printer->waits.starved)
        find_starved_pool(printer, *pool);
    if (!printer->waits.starved.count)
        find_backlogged_pool(printer);
    const struct report_pool *scheduler = NULL;
    VEC_EACH (thread, &printer->report->threads)
        if ((*thread)->java.mounted && (*thread)->pool)
            scheduler = (*thread)->pool;
    if (scheduler && scheduler->queued > 0 && pool_is_full(scheduler))
        find_pinned_carriers(printer, scheduler);
}
