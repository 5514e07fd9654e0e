#include "report/comparison.h"

#include "base/intern.h"
#include "report/busy.h"
#include "report/groups.h"
#include "report/origin.h"
#include "report/waits.h"

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[VERDICT_COUNT] = {
        [VERDICT_SPINNING] = "spinning", [VERDICT_STUCK] = "stuck", [VERDICT_MOVING] = "moving",
        [VERDICT_STARTED] = "started",   [VERDICT_ENDED] = "ended", [VERDICT_IDLE] = "idle"};
    return names[verdict];
}

/* The order of the captures */

static bool differ(uint64_t a, uint64_t b)
{
    return a && b && a != b;
}

/* In a container every run of a program has the same pid. */
static bool is_same_run(const struct moment *a, const struct moment *b)
{
    for (size_t i = 0; i < ARRAY_SIZE(a->layout); i++)
        if (differ(a->layout[i], b->layout[i]))
            return false;
    return !differ(a->start_ticks, b->start_ticks);
}

static int by_boot_time(const void *left, const void *right)
{
    const struct moment *const *a = left, *const *b = right;
    return compare_u64((*a)->boot_ns, (*b)->boot_ns) ?: compare_u64((*a)->number, (*b)->number);
}

/* Only a kernel's core has no time, and nothing follows that. */
static int by_date(const void *left, const void *right)
{
    const struct moment *const *a = left, *const *b = right;
    return compare_u64((uint64_t)(*a)->report.process.captured_at - 1,
                       (uint64_t)(*b)->report.process.captured_at - 1)
               ?: by_boot_time(left, right);
}

bool moments_order(moment_list *moments, struct error *error)
{
    bool all_timed = true;
    VEC_EACH (moment, moments) {
        const struct moment *first = moments->items[0], *other = *moment;
        if (first->report.process.pid != other->report.process.pid)
            return error_set(error,
                             "%s is of process %" PRId32 ", and %s of another process, %" PRId32
                             "; name captures of one process",
                             first->label, first->report.process.pid, other->label,
                             other->report.process.pid);
        if (!is_same_run(first, other))
            return error_set(error,
                             "%s and %s have the same pid, but one is of another process, as after "
                             "a restart; name captures of one process",
                             first->label, other->label);
        all_timed &= other->boot_ns != 0;
    }
    VEC_SORT(moments, all_timed ? by_boot_time : by_date);
    return true;
}

static uint64_t span_between(const struct moment *from, const struct moment *to)
{
    const int64_t start = from->report.process.captured_at, end = to->report.process.captured_at;
    if (from->boot_ns && to->boot_ns > from->boot_ns)
        return to->boot_ns - from->boot_ns;
    return start > 0 && end > start ? (uint64_t)(end - start) * NS_PER_SECOND : 0;
}

/* Stacks */

static bool same_text(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

/* The JVM's and libc's own frames come and go as a thread polls, or is stopped for a safepoint. */
static const struct source_frame *next_inward(const struct report_thread *thread, size_t *left,
                                              bool only_program)
{
    while (*left) {
        const struct source_frame *frame = &thread->frames[--*left];
        if (frame_in_program(frame) || (!only_program && frame->kind == FRAME_JAVA))
            return frame;
    }
    return NULL;
}

static bool is_same_function(const struct source_frame *a, const struct source_frame *b)
{
    return same_text(a->function, b->function) && (a->function || same_text(a->module, b->module));
}

static bool is_same_place(const struct report_thread *a, const struct report_thread *b)
{
    for (size_t i = a->frame_count, j = b->frame_count;;) {
        const struct source_frame *x = next_inward(a, &i, false), *y = next_inward(b, &j, false);
        if (!x || !y)
            return x == y;
        if (!is_same_function(x, y) || x->line != y->line ||
            (x->kind != FRAME_JAVA && x->pc != y->pc))
            return false;
    }
}

/* Whether the program's calls in one stack all stand in the other too, as when a loop is caught
 * now in its own code, and now in what it calls. `*shallow` becomes the one with fewer. */
static bool is_within_call(const struct report_thread **shallow, const struct report_thread *other)
{
    for (size_t i = (*shallow)->frame_count, j = other->frame_count;;) {
        const struct source_frame *x = next_inward(*shallow, &i, true);
        const struct source_frame *y = next_inward(other, &j, true);
        if (!y)
            *shallow = other;
        if (!x || !y)
            return true;
        if (!is_same_function(x, y))
            return false;
    }
}

/* Whether the thread waits for work, or sleeps with nobody waiting for it. */
static bool is_idle(const struct report *report, const struct wait_graph *waits,
                    const struct report_thread *thread, enum role role)
{
    if (role > ROLE_WAITING)
        return true;
    if (role < ROLE_IN_SYSTEM_CALL || wait_graph_held_by(waits, thread))
        return false;
    if (thread->io)
        return thread->io->socket.has_times ? !busy_is_owed_by_peer(waits, thread)
                                            : thread->io->socket.accepted;
    if (thread->wait.kind == WAIT_OWNERLESS && !wait_holds_up_work(thread))
        return true;
    if (thread->pool)
        return false;
    if (role == ROLE_IN_SYSTEM_CALL)
        return !thread_top_java_frame(thread) && !thread_sleeps_outside_runtime(thread);
    const enum java_state state = thread->java.state;
    /* A server's main thread waits for the server's end. */
    const bool awaits_end = same_text(thread->name, "main") && thread->wait.kind != WAIT_FUTURE;
    return state == JAVA_SLEEPING || state == JAVA_IN_TIMED_WAIT || state == JAVA_TIMED_PARKED ||
           awaits_end || (!thread_top_java_frame(thread) && !wait_unchecked(report, thread));
}

/* Threads */

struct builder {
    struct comparison *out;
    const struct view_filter *filter;
    struct intern keys; /* Numbered as `out->threads` is, until that is sorted. */
    bool all_aged;      /* Every capture has the times at which threads began. */
};

static struct thread_history *history_of(struct builder *builder,
                                         const struct report_thread *thread)
{
    const uint64_t key[] = {(uint32_t)thread->tid, thread->java.is_virtual ? thread->java.id : 0,
                            builder->all_aged && thread->activity ? thread->activity->start_ticks
                                                                  : 0};
    const uint32_t number = intern_add(&builder->keys, key, sizeof key);
    if (number >= builder->out->threads.count) {
        const struct thread_history fresh = {.first = thread,
                                             .last = thread,
                                             .shallowest = thread,
                                             .same_place = true,
                                             .same_call = true,
                                             .same_carrier = true,
                                             .always_idle = true,
                                             .always_running = true};
        VEC_PUSH(&builder->out->threads, arena_copy(&builder->out->arena, &fresh, sizeof fresh));
    }
    return builder->out->threads.items[number];
}

static void add_moment(struct builder *builder, size_t index)
{
    const struct report *report = &builder->out->moments.items[index]->report;
    struct view all, chosen;
    struct wait_graph waits;
    struct groups groups;
    view_build(&all, report, &(struct view_filter){0});
    view_build(&chosen, report, builder->filter);
    wait_graph_build(&waits, report);
    groups_build(&groups, report, &all, &waits, false);
    VEC_EACH (group, &groups.list) {
        const struct report_thread *thread = group->members.items[0]->thread;
        /* A virtual thread whose id is unreadable cannot be told from the others. */
        if (!thread->tid && !thread->java.id)
            continue;
        struct thread_history *history = history_of(builder, thread);
        const bool runs = thread_activity(thread) == ROLE_RUNNING;
        history->same_place &= thread->frame_count && is_same_place(history->last, thread);
        history->same_call &= is_within_call(&history->shallowest, thread);
        history->same_carrier &= report_running_tid(history->last) == report_running_tid(thread);
        history->always_idle &= is_idle(report, &waits, thread, group->role);
        history->always_running &= runs;
        history->ever_running |= runs;
        history->ever_rested |= thread->java.state > JAVA_RUNNABLE && !thread->java.mounted;
        history->selected |= view_find(&chosen, thread)->selected;
        history->expects_wakeups = group->holds_wanted_lock || group->role <= ROLE_BLOCKED;
        history->service = thread_is_service(report, thread);
        history->deadlocked = group->role == ROLE_DEADLOCKED;
        history->last = thread;
        history->last_moment = index;
        history->seen++;
    }
    builder->out->diagnostics.incomplete |= chosen.short_stacks || report->diagnostics.incomplete;
    groups_free(&groups);
    wait_graph_free(&waits);
    view_free(&chosen);
    view_free(&all);
}

static const struct thread_activity *activity_of(const struct report_thread *thread)
{
    return (thread->java.carrier ?: thread)->activity;
}

static void measure(const struct comparison *comparison, struct thread_history *history,
                    uint64_t stops)
{
    const struct thread_activity *from = activity_of(history->first),
                                 *to = activity_of(history->last);
    const bool is_new = history->seen <= history->last_moment;
    history->has_cpu =
        to && (is_new ? !history->last->java.is_virtual : from && history->same_carrier);
    if (!history->has_cpu)
        return;
    const struct cpu_counters before = is_new ? (struct cpu_counters){0} : from->total;
    history->use = cpu_use_between(&before, &to->total, (uint32_t)stops);
    history->use.span_ns = history->use.span_ns ?: comparison->span_ns;
    history->runs = to->total.runs - MIN(before.runs, to->total.runs);
}

/* What being stopped has cost a thread that slept all along: each stop wakes it twice. */
struct disturbance {
    uint64_t stops, cpu_ns;
};

/* There may have been more captures than those compared. Most of the JVM's own threads never wake,
 * so the quieter ones show how many. */
static struct disturbance measure_disturbance(const struct comparison *comparison)
{
    enum { STOP_COST_NS = 250000 };
    AUTO_VEC address_list runs = {0}, times = {0};
    VEC_EACH (history, &comparison->threads)
        if ((*history)->service && (*history)->seen == comparison->moments.count &&
            (*history)->runs) {
            VEC_PUSH(&runs, (*history)->runs);
            VEC_PUSH(&times, (*history)->use.cpu_ns);
        }
    VEC_SORT(&runs, compare_u64_items);
    VEC_SORT(&times, compare_u64_items);
    const uint64_t stops = comparison->moments.count - 1;
    return (struct disturbance){
        MAX(stops, runs.count ? runs.items[runs.count / 4] / 2 : 0),
        MAX(stops * STOP_COST_NS, times.count ? 3 * times.items[times.count / 4] : 0)};
}

static bool has_slept_through(const struct thread_history *history, struct disturbance disturbance)
{
    enum { SPARE_RUNS = 4, POLLING_SHARE = 2000 };
    const struct cpu_use *use = &history->use;
    if (use->cpu_ns > disturbance.cpu_ns + NS_PER_MS + use->span_ns / POLLING_SHARE)
        return false;
    /* One of a monitor's waiters polls it, and a lock's owner is stuck even if it naps in a loop.
     */
    const bool naps = history->last->java.state == JAVA_SLEEPING;
    return history->expects_wakeups ||
           history->runs <= 2 * disturbance.stops + (naps ? 1 : disturbance.stops + SPARE_RUNS);
}

static bool is_spinning(const struct thread_history *history)
{
    const struct thread_activity *from = activity_of(history->first),
                                 *to = activity_of(history->last);
    /* Sleeps and transfers are counted only for a thread that has been busy, and not in a crash. */
    const bool counted = from->has_counts && to->has_counts;
    return !history->service && !history->ever_rested && history->same_call &&
           (counted || history->always_running) && cpu_use_is_burning(&history->use);
}

/* The silence of a thread's socket tells whether it got anywhere, even without CPU times. */
static bool has_heard_from_peer(const struct thread_history *history, uint64_t span_ns)
{
    const struct report_io *io = history->last->io;
    return io && io->socket.has_times &&
           socket_idle_ms(&io->socket, io->action) < span_ns / NS_PER_MS / 10 * 9;
}

static enum verdict judge(const struct comparison *comparison, const struct thread_history *history,
                          struct disturbance disturbance, bool carriers_rested)
{
    enum { IDLE_SHARE = 200 };
    const struct report_io *io = history->last->io;
    if (history->last_moment + 1 < comparison->moments.count)
        return VERDICT_ENDED;
    if (history->seen < comparison->moments.count)
        return VERDICT_STARTED;
    if (history->has_cpu && is_spinning(history))
        return VERDICT_SPINNING;
    if (history->always_idle)
        return history->use.cpu_ns >
                       history->use.span_ns / IDLE_SHARE + disturbance.cpu_ns + NS_PER_MS
                   ? VERDICT_MOVING
                   : VERDICT_IDLE;
    if (!history->same_place || has_heard_from_peer(history, comparison->span_ns))
        return VERDICT_MOVING;
    const bool is_silent = io && io->socket.has_times && comparison->span_ns;
    if (history->deadlocked || is_silent)
        return VERDICT_STUCK;
    if (history->has_cpu) {
        if (!has_slept_through(history, disturbance))
            return VERDICT_MOVING;
        /* One that could run and got no CPU is not stuck, but starved or stopped. */
        return history->service        ? VERDICT_IDLE
               : history->ever_running ? VERDICT_UNKNOWN
                                       : VERDICT_STUCK;
    }
    return history->last->java.is_virtual && carriers_rested ? VERDICT_STUCK : VERDICT_UNKNOWN;
}

/* A virtual thread has no CPU time of its own. None can have run if no carrier has. */
static bool have_carriers_rested(const struct comparison *comparison,
                                 struct disturbance disturbance)
{
    bool any = false;
    VEC_EACH (each, &comparison->threads) {
        const struct thread_history *history = *each;
        if (history->last->java.is_virtual ||
            !starts_with(history->last->name ?: "", "ForkJoinPool-"))
            continue;
        if (!history->has_cpu || history->seen <= history->last_moment ||
            !has_slept_through(history, disturbance))
            return false;
        any = true;
    }
    return any;
}

static int most_telling_first(const void *left, const void *right)
{
    const struct thread_history *const *a = left, *const *b = right;
    return compare_u64((*a)->verdict, (*b)->verdict) ?: compare_u64((*b)->use.cpu_ns, (*a)->use.cpu_ns)
        ?: compare_u64((uint32_t)(*a)->last->tid, (uint32_t)(*b)->last->tid) ?: compare_u64((*a)->last->java.id, (*b)->last->java.id);
}

static void judge_threads(struct comparison *comparison)
{
    VEC_EACH (history, &comparison->threads)
        measure(comparison, *history, 0);
    const struct disturbance disturbance = measure_disturbance(comparison);
    const bool carriers_rested = have_carriers_rested(comparison, disturbance);
    VEC_EACH (history, &comparison->threads) {
        measure(comparison, *history, disturbance.stops);
        (*history)->verdict = judge(comparison, *history, disturbance, carriers_rested);
    }
}

static void keep_selected(struct comparison *comparison)
{
    size_t kept = 0;
    VEC_EACH (each, &comparison->threads) {
        struct thread_history *history = *each;
        if (!history->selected)
            continue;
        comparison->threads.items[kept++] = history;
        comparison->counts[history->verdict]++;
        *(struct thread_history **)addrmap_add(&comparison->by_last, (uintptr_t)history->last,
                                               sizeof(struct thread_history *)) = history;
    }
    comparison->threads.count = kept;
    VEC_SORT(&comparison->threads, most_telling_first);
}

/* Queues */

/* A pool's address changes with a collection, so it is known by a worker that lasts. */
struct lasting_pool {
    int64_t *lengths;
    bool any_moves;
};

/* A queue of a healthy server swings, by about as much as it has clients. */
static bool queue_grows(const struct lasting_pool *found, const struct report_pool *pool,
                        size_t count)
{
    enum { LEAST_GROWTH = 10 };
    const int64_t *lengths = found->lengths, first = lengths[0], last = lengths[count - 1];
    for (size_t i = 1; i < count; i++)
        if (lengths[i] < lengths[i - 1] + found->any_moves)
            return false;
    return !pool->scheduled &&
           last - first > (found->any_moves ? LEAST_GROWTH + 2 * (int64_t)pool->size : 0);
}

static void follow_queues(struct builder *builder)
{
    struct comparison *out = builder->out;
    const size_t count = out->moments.count;
    const struct report *last = comparison_last(out);
    AUTO_FREE struct lasting_pool *pools = xcalloc(last->pools.count + 1, sizeof *pools);
    for (size_t i = 0; i < last->pools.count; i++) {
        pools[i].lengths = arena_alloc(&out->arena, count * sizeof(int64_t));
        memset(pools[i].lengths, 0xff, count * sizeof(int64_t));
    }
    for (size_t i = 0; i < count; i++)
        VEC_EACH (thread, &out->moments.items[i]->report.threads) {
            const struct thread_history *history =
                (*thread)->pool && (*thread)->tid ? history_of(builder, *thread) : NULL;
            if (!history || history->verdict == VERDICT_ENDED || !history->last->pool)
                continue;
            struct lasting_pool *found = &pools[history->last->pool->index];
            found->lengths[i] = (*thread)->pool->queued;
            found->any_moves |= history->verdict > VERDICT_STUCK;
        }
    for (size_t i = 0; i < last->pools.count; i++) {
        bool known = true;
        for (size_t j = 0; j < count; j++)
            known &= pools[i].lengths[j] >= 0;
        const struct report_pool *pool = last->pools.items[i];
        if (known)
            VEC_PUSH(&out->queues, (struct queue_history){pool, pools[i].lengths,
                                                          queue_grows(&pools[i], pool, count)});
    }
}

static void gather_warnings(struct comparison *out)
{
    const struct moment *without_times = NULL;
    bool pools_unread = false;
    VEC_EACH (moment, &out->moments) {
        without_times = without_times ?: (*moment)->report.has_cpu_times ? NULL : *moment;
        pools_unread |= (*moment)->report.jvm.pools_unread;
    }
    if (without_times)
        diagnostics_warn(
            &out->diagnostics,
            "%s has no CPU times%s, so a thread at the same place may be stuck, slow or "
            "spinning; capture with this release's snapcore",
            without_times->label, pools_unread ? " or lengths of queues" : "");
    VEC_EACH (moment, &out->moments)
        VEC_EACH (warning, &(*moment)->report.diagnostics.warnings)
            diagnostics_warn(&out->diagnostics, "%s: %s", (*moment)->label, *warning);
}

bool comparison_build(struct comparison *out, const moment_list *moments,
                      const struct view_filter *filter, struct error *error)
{
    *out = (struct comparison){.moments = *moments};
    struct builder builder = {.out = out, .filter = filter, .all_aged = true};
    for (size_t i = 0; i < moments->count; i++) {
        const struct moment *moment = moments->items[i],
                            *earlier = i ? moments->items[i - 1] : NULL;
        if (earlier && ((moment->boot_ns && moment->boot_ns == earlier->boot_ns) ||
                        (!moment->boot_ns && strcmp(moment->label, earlier->label) == 0)))
            return error_set(error,
                             "%s and %s show the same instant; name captures from different times",
                             earlier->label, moment->label);
        builder.all_aged &= moment->boot_ns != 0;
    }
    out->span_ns = span_between(moments->items[0], moments->items[moments->count - 1]);
    for (size_t i = 0; i < moments->count; i++)
        add_moment(&builder, i);
    judge_threads(out);
    follow_queues(&builder);
    keep_selected(out);
    gather_warnings(out);
    intern_free(&builder.keys);
    return true;
}

void comparison_free(struct comparison *comparison)
{
    VEC_FREE(&comparison->threads);
    VEC_FREE(&comparison->queues);
    diagnostics_free(&comparison->diagnostics);
    addrmap_free(&comparison->by_last);
    arena_free(&comparison->arena);
}

const struct thread_history *comparison_find(const struct comparison *comparison,
                                             const struct report_thread *thread)
{
    const struct thread_history *const *found =
        addrmap_find(&comparison->by_last, (uintptr_t)thread);
    return found ? *found : NULL;
}
