/* One JSON object on one line, as doc/report.schema.json describes it. */
#include "io/json_value.h"
#include "render/activity.h"
#include "render/findings/crash.h"
#include "render/printer.h"
#include "render/values.h"
#include "report/collector.h"
#include "report/names.h"
#include "report/waits.h"

static void set_flag(json_object *object, const char *key, bool flag)
{
    value_set(object, key, json_object_new_boolean(flag));
}

/* Enough to find a thread in `threads`, be it a virtual one. */
static json_object *reference_json(const struct report_thread *thread)
{
    if (!thread)
        return NULL;
    json_object *object = json_object_new_object();
    value_set(object, "tid", value_known(thread->tid));
    value_set(object, "java_id", value_known((int64_t)thread->java.id));
    value_set(object, "name", value_text(thread->name));
    return object;
}

static void set_lock(json_object *object, const struct frame_lock *lock)
{
    value_set(object, "class", value_text(lock->class_name));
    value_set(object, "address", lock->address ? value_address(lock->address) : NULL);
    if (lock->mirror_of)
        value_set(object, "mirror_of", value_text(lock->mirror_of));
    if (lock->class_initialization)
        set_flag(object, "class_initialization", true);
}

static json_object *wait_json(const struct waiter *waiter)
{
    enum { READERS_LISTED = 16 };
    static const char *const kinds[] = {[WAIT_MONITOR] = "monitor",
                                        [WAIT_SYNCHRONIZER] = "synchronizer",
                                        [WAIT_PTHREAD_MUTEX] = "pthread-mutex",
                                        [WAIT_PTHREAD_JOIN] = "pthread-join",
                                        [WAIT_JOIN] = "join",
                                        [WAIT_FUTURE] = "future",
                                        [WAIT_OWNERLESS] = "ownerless"};
    static const char *const holders[] = {[HOLDER_NOBODY] = "free",
                                          [HOLDER_READERS] = "held_for_reading",
                                          [HOLDER_WRITER] = "held_for_writing",
                                          [HOLDER_ENDED] = "owner_ended"};
    json_object *object = json_object_new_object();
    value_set(object, "kind", value_text(kinds[waiter->wait->kind]));
    set_lock(object, &waiter->wait->lock);
    value_set(object, "owner", reference_json(waiter->owner));
    if (holders[waiter->wait->holder])
        set_flag(object, holders[waiter->wait->holder], true);
    if (waiter->wait->readers) {
        json_object *readers = value_set_array(object, "readers");
        for (size_t i = 0; i < MIN(waiter->wait->readers->count, READERS_LISTED); i++)
            json_object_array_add(readers, reference_json(waiter->wait->readers->threads[i]));
    }
    if (waiter->wait->pool)
        value_set(object, "queued_in", json_object_new_uint64(waiter->wait->pool->index));
    if (waiter->exhausted)
        value_set(object, "exhausted", value_text(waiter->exhausted));
    if (waiter->runtime)
        set_flag(object, "runtime", true);
    return object;
}

static void set_frame_locks(json_object *object, const struct report_thread *thread,
                            const struct source_frame *frame)
{
    static const char *const actions[] = {
        [LOCK_LOCKED] = "locked",
        [LOCK_WAITING_TO_LOCK] = "waiting-to-lock",
        [LOCK_WAITING_ON] = "waiting-on",
        [LOCK_PARKING] = "parking",
        [LOCK_WAITING_TO_RELOCK] = "waiting-to-lock",
    };
    json_object *locks = value_set_array(object, "locks");
    for (uint32_t i = 0; i < frame->lock_count; i++) {
        if (frame->locks[i].action == LOCK_ELIMINATED)
            continue;
        json_object *lock = json_object_new_object();
        value_set(lock, "action", value_text(actions[frame->locks[i].action]));
        const struct frame_lock line = thread_lock_line(thread, frame, i);
        set_lock(lock, &line);
        json_object_array_add(locks, lock);
    }
}

static json_object *frame_json(const struct report_thread *thread, const struct view_frame *shown)
{
    const struct source_frame *frame = shown->frame;
    json_object *object = json_object_new_object();
    value_set(object, "kind", value_text(frame_kind_name(frame->kind)));
    value_set(object, "function", value_text(frame->function));
    if (frame->kind == FRAME_JAVA) {
        value_set(object, "signature", value_text(frame->signature));
        value_set(object, "mode", value_text(frame_mode_name(frame->mode)));
    }
    value_set(object, "module", value_text(frame->module));
    value_set(object, "pc", value_address(frame->pc));
    if (frame->kind == FRAME_NATIVE)
        value_set(object, "offset",
                  frame->module || frame->function ? value_address(frame->offset) : NULL);
    value_set(object, "file", value_text(frame->file));
    value_set(object, "line", value_known(frame->line));
    set_flag(object, "inlined", frame->inlined);
    value_set(object, "trust", value_text(frame_trust_name(frame->trust)));
    if (frame->approximate)
        set_flag(object, "approximate", true);
    if (frame->signal_frame)
        set_flag(object, "signal_frame", true);
    if (shown->after_gap)
        set_flag(object, "after_gap", true);
    if (frame->lock_count)
        set_frame_locks(object, thread, frame);
    return object;
}

static json_object *java_json(const struct report_java *java)
{
    json_object *object = json_object_new_object();
    value_set(object, "id", value_known((int64_t)java->id));
    value_set(object, "state", value_text(java_state_name(java->state)));
    value_set(object, "daemon", java->described ? json_object_new_boolean(java->daemon) : NULL);
    set_flag(object, "virtual", java->is_virtual);
    if (java->left_attached)
        set_flag(object, "left_attached", true);
    if (java->in_critical_region)
        set_flag(object, "jni_critical", true);
    if (java->carrier)
        value_set(object, "carrier", value_known(java->carrier->tid));
    if (java->mounted)
        value_set(object, "mounted", value_known((int64_t)java->mounted->java.id));
    return object;
}

static json_object *thread_json(const struct printer *printer, const struct view_thread *shown)
{
    const struct report_thread *thread = shown->thread;
    json_object *object = json_object_new_object();
    value_set(object, "tid", value_known(thread->tid));
    if (thread->host_tid)
        value_set(object, "host_tid", value_known(thread->host_tid));
    value_set(object, "name", value_text(thread->name));
    value_set(object, "java", thread->is_java ? java_json(&thread->java) : NULL);
    set_activity_json(object, thread);
    const struct waiter *waiter = wait_graph_waiter(&printer->waits, thread);
    if (waiter) {
        json_object *wait = wait_json(waiter);
        set_flag(wait, "timed", waiter->wait->timed);
        value_set(object, "wait", wait);
    }
    if (thread->pool)
        value_set(object, "pool", json_object_new_uint64(thread->pool->index));
    const char *unchecked = wait_unchecked(printer->report, thread);
    if (unchecked)
        value_set(object, "unchecked_wait", value_text(unchecked));
    json_object *kernel = shown->kernel_frame_count ? json_object_new_array() : NULL;
    for (size_t i = 0; i < shown->kernel_frame_count; i++)
        json_object_array_add(kernel, value_text(thread->kernel_frames[i]));
    value_set(object, "kernel", kernel);
    value_set(object, "end", value_text(stack_end_name(shown->end)));
    if (shown->end != END_COMPLETE)
        value_set(object, "end_reason", value_text(shown->end_reason));
    return object;
}

static void set_safepoint(json_object *object, const struct printer *printer)
{
    const struct report_jvm *jvm = &printer->report->jvm;
    set_flag(object, "collecting", jvm->collecting);
    value_set(object, "safepoint",
              value_text(jvm->at_safepoint        ? "reached"
                         : jvm->safepoint_pending ? "pending"
                                                  : "none"));
    value_set(object, "safepoint_operation", value_text(jvm->collector.operation));
    value_set(object, "safepoint_ms",
              jvm->collector.knows_safepoint_age
                  ? json_object_new_uint64(jvm->collector.safepoint_ms)
                  : NULL);
    json_object *holders = value_set_array(object, "safepoint_holders");
    VEC_EACH (thread, &printer->report->threads)
        if (thread_holds_up_safepoint(*thread))
            json_object_array_add(holders, value_known((*thread)->tid));
}

static void set_lock_findings(json_object *root, const struct printer *printer)
{
    json_object *deadlocks = value_set_array(root, "deadlocks");
    json_object *members = value_set_array(root, "deadlock_threads");
    VEC_EACH (cycle, &printer->waits.deadlocks) {
        json_object *tids = json_object_new_array(), *references = json_object_new_array();
        VEC_EACH (waiter, cycle) {
            const struct report_thread *thread = (*waiter)->thread;
            json_object_array_add(tids, value_known(report_running_tid(thread)));
            json_object_array_add(references, reference_json(thread));
        }
        json_object_array_add(deadlocks, tids);
        json_object_array_add(members, references);
    }
    json_object *checked = value_set_object(root, "locks_checked");
    set_flag(checked, "monitor", printer->report->jvm.monitors_checked);
    set_flag(checked, "synchronizer", printer->report->jvm.synchronizers_checked);
    set_flag(checked, "pthread-mutex", printer->report->mutexes_checked);
    set_flag(root, "all_waits_checked", printer->waits.all_checked);
    json_object *contention = value_set_array(root, "contention");
    VEC_EACH (queue, &printer->waits.contention) {
        json_object *lock = wait_json(queue->items[0]);
        value_set(lock, "owner", reference_json(queue_owner(queue)));
        value_set(lock, "waiters", json_object_new_uint64(queue->count));
        json_object_array_add(contention, value_freeze(lock));
    }
}

static void set_pools(json_object *root, const struct report *report)
{
    if (report->jvm.pools_unread && !report->pools.count) {
        value_set(root, "pools", NULL);
        return;
    }
    json_object *pools = value_set_array(root, "pools");
    VEC_EACH (each, &report->pools) {
        const struct report_pool *pool = *each;
        json_object *object = json_object_new_object();
        value_set(object, "name", value_text(pool->name));
        value_set(object, "class", value_text(pool->class_name));
        value_set(object, "size", json_object_new_uint64(pool->size));
        value_set(object, "limit", value_known(pool->limit));
        value_set(object, "queued", pool->queued < 0 ? NULL : json_object_new_int64(pool->queued));
        json_object_array_add(pools, object);
    }
}

static void set_modules(json_object *root, const struct printer *printer)
{
    json_object *modules = value_set_array(root, "modules");
    VEC_EACH (module, &printer->report->modules) {
        json_object *object = json_object_new_object();
        value_set(object, "path", value_text(module->path));
        value_set(object, "build_id", value_text(module->build_id));
        value_set(object, "start", value_address(module->start));
        value_set(object, "end", value_address(module->end));
        value_set(object, "symbols", value_text(module->symbols));
        if (printer->options->explain) {
            value_set(object, "detail", value_text(module->detail));
            value_set(object, "remedy", value_text(module->remedy));
        }
        json_object_array_add(modules, object);
    }
}

static void set_findings(json_object *root, const struct printer *printer)
{
    struct writer text = {0};
    struct printer to_text = *printer;
    to_text.out = &text;
    json_object *list = value_set_array(root, "findings");
    VEC_EACH (finding, &printer->findings) {
        json_object *object = json_object_new_object();
        value_set(object, "kind", value_text(finding_kind_name(finding->kind)));
        json_object *threads = value_set_array(object, "threads");
        VEC_EACH (thread, &finding->threads)
            json_object_array_add(threads, value_freeze(reference_json(*thread)));
        finding->put_text(&to_text, finding);
        value_set(object, "text", value_text(writer_take(&text)));
        json_object_array_add(list, value_freeze(object));
    }
    VEC_FREE(&text.bytes);
}

/* A tree of all threads and frames could take gigabytes. So this prints and releases an object, and
 * leaves a last member open: an array that the caller fills, and closes with "]}". */
static void open_array_in(struct writer *out, json_object *object, const char *key)
{
    value_set_array(object, key);
    writer_put(out, value_serialize(object));
    out->bytes.count -= strlen("]}");
    json_object_put(object);
}

/* `by_site` keeps each distinct frame, serialized once. */
static void put_frame_json(struct writer *out, const struct report_thread *thread,
                           const struct view_frame *shown, char **by_site)
{
    const bool shared = !shown->frame->lock_count && !shown->after_gap;
    if (shared && by_site[shown->site]) {
        writer_put(out, by_site[shown->site]);
        return;
    }
    json_object *frame = frame_json(thread, shown);
    const char *text = value_serialize(frame);
    writer_put(out, text);
    if (shared)
        by_site[shown->site] = xstrdup(text);
    json_object_put(frame);
}

static void print_threads(const struct printer *printer)
{
    struct writer *out = printer->out;
    AUTO_FREE char **by_site = xcalloc(printer->view.site_count, sizeof *by_site);
    VEC_EACH (shown, &printer->view.threads) {
        writer_put(out, shown == printer->view.threads.items ? "" : ",");
        open_array_in(out, thread_json(printer, *shown), "frames");
        for (size_t i = 0; i < (*shown)->frame_count; i++) {
            writer_put(out, i ? "," : "");
            put_frame_json(out, (*shown)->thread, &(*shown)->frames[i], by_site);
            if ((*shown)->frames[i].frame->values) {
                out->bytes.count--; /* The frame's closing brace. */
                writer_put(out, ",\"values\":");
                put_values_json(out, (*shown)->frames[i].frame->values);
                writer_put(out, "}");
            }
            writer_drain(out);
        }
        writer_put(out, "]}");
    }
    for (uint32_t site = 0; site < printer->view.site_count; site++)
        free(by_site[site]);
}

void print_json(const struct printer *printer)
{
    const struct report *report = printer->report;
    json_object *root = document_json(&report->process, &report->jvm, &report->diagnostics,
                                      printer->options->explain);
    if (report->jvm.present)
        set_safepoint(json_object_object_get(root, "jvm"), printer);
    set_findings(root, printer);
    set_summary(root, printer);
    value_set(root, "crash", crash_json(printer));
    set_lock_findings(root, printer);
    set_pools(root, printer->report);
    set_modules(root, printer);
    open_array_in(printer->out, root, "threads");
    print_threads(printer);
    writer_put(printer->out, "]}");
    writer_end_line(printer->out);
}
