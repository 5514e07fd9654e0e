/* The JVM's own thread dump, for the analysers that read it.
 *
 * The strictest of them, Eclipse Jifa, drops a Java thread that has any line which the JVM does not
 * print, and stops at any line under another thread. So all that we add is either the end of a
 * heading's status, or has the form of a frame. */
#include "render/activity.h"
#include "render/phrases.h"

static const char *status_of(const struct report_thread *thread)
{
    switch (thread->java.state) {
    case JAVA_BLOCKED:
        return "waiting for monitor entry";
    case JAVA_IN_WAIT:
    case JAVA_IN_TIMED_WAIT:
        return "in Object.wait()";
    case JAVA_SLEEPING:
    case JAVA_PARKED:
    case JAVA_TIMED_PARKED:
        return "waiting on condition";
    default:
        return thread->java.activity == ACTIVITY_BLOCKED ? "waiting on condition" : "runnable";
    }
}

static void put_status(struct writer *out, const struct view_thread *shown)
{
    const struct report_thread *thread = shown->thread;
    writer_put(out, status_of(thread));
    writer_put(out, thread->java.is_virtual ? " virtual" : "");
    if (thread->java.mounted)
        writer_printf(out, ", carrying virtual thread #%" PRIu64, thread->java.mounted->java.id);
    if (thread->java.left_attached)
        writer_put(out, ", its native thread ended without detaching");
    if (!thread->is_java && !shown->frame_count && shown->end != END_COMPLETE) {
        writer_put(out, ", ");
        put_short_end(out, shown);
    }
}

/* Analysers want a priority and both ids in every heading, whatever the thread is. */
static void print_heading(struct writer *out, const struct view_thread *shown)
{
    const struct report_thread *thread = shown->thread;
    const struct report_java *java = &thread->java;
    put_thread_name(out, thread);
    if (thread->is_java) {
        writer_put(out, " #");
        writer_decimal(out, java->id);
        writer_put(out, java->daemon ? " daemon prio=" : " prio=");
        writer_decimal(out, (uint32_t)java->priority);
    }
    const uint64_t identity = java->is_virtual ? java->thread_object : java->vm_thread;
    writer_put(out, " os_prio=0");
    put_jstack_times(out, thread);
    writer_put(out, " tid=");
    writer_hex(out, identity ? identity : (uint32_t)thread->tid, 16);
    writer_put(out, " nid=");
    writer_hex(out, (uint32_t)thread->tid, 1);
    writer_put(out, " ");
    put_status(out, shown);
    if (thread->is_java) {
        writer_put(out, " [");
        writer_hex(out, align_down(java->last_java_sp, 4 * KIB), 16);
        writer_put(out, "]");
    }
    writer_end_line(out);
}

static void put_native_frame(struct writer *out, const struct source_frame *frame)
{
    if (!frame->function) {
        put_function(out, frame, false);
        writer_put(out, "(Unknown Source)");
        return;
    }
    writer_text(out, frame->function);
    writer_put(out, "(");
    if (frame->file) {
        put_source(out, frame);
    } else if (frame->module) {
        writer_text(out, lbasename(frame->module));
        writer_put(out, "+");
        writer_hex(out, frame->offset, 1);
    } else {
        writer_put(out, "JVM stub");
    }
    writer_put(out, ")");
}

static void put_java_frame(const struct printer *printer, const struct source_frame *frame)
{
    put_function(printer->out, frame, printer->options->signatures);
    writer_put(printer->out, "(");
    if (frame->module) {
        writer_text(printer->out, frame->module);
        writer_put(printer->out, "/");
    }
    put_source(printer->out, frame);
    writer_put(printer->out, ")");
}

/* Parsers take what follows a colon for a line number. */
static void print_missing_frames(struct writer *out, enum stack_end end, const char *reason)
{
    writer_put(out, end == END_LOST ? "\tat [lost].frames(" : "\tat [truncated].frames(");
    writer_text_replacing(out, reason, ':', ",");
    writer_put(out, ")");
    writer_end_line(out);
}

/* Parsers want an address and a class, except where the JVM too has none. */
static void print_lock(struct writer *out, struct frame_lock lock, bool in_deadlock)
{
    /* Jifa misreads two of the JVM's own lines. In a deadlock, that would cost the whole file. */
    lock.class_initialization &= !in_deadlock;
    if (in_deadlock && !lock.address)
        return;
    if (lock.worded_as_relock)
        lock.action = LOCK_WAITING_TO_RELOCK;
    if (!lock.address && lock.action != LOCK_WAITING_ON && lock.action != LOCK_ELIMINATED)
        return;
    if (lock.address && !lock.class_name)
        lock.class_name = "lock of unknown class";
    writer_put(out, "\t");
    put_lock(out, &lock, true);
    writer_end_line(out);
}

static void print_stack(const struct printer *printer, const struct view_thread *shown,
                        bool in_deadlock)
{
    struct writer *out = printer->out;
    for (size_t i = 0; i < shown->frame_count; i++) {
        const struct source_frame *frame = shown->frames[i].frame;
        if (shown->frames[i].after_gap)
            print_missing_frames(out, END_LOST, "the stack goes on below");
        writer_put(out, "\tat ");
        if (frame->kind == FRAME_JAVA)
            put_java_frame(printer, frame);
        else
            put_native_frame(out, frame);
        writer_end_line(out);
        for (uint32_t index = 0; index < frame->lock_count; index++)
            print_lock(out, thread_lock_line(shown->thread, frame, index), in_deadlock);
    }
    if (shown->end != END_COMPLETE && (shown->thread->is_java || shown->frame_count))
        print_missing_frames(out, shown->end, shown->end_reason);
}

static void print_synchronizers(struct writer *out, const waiter_list *held)
{
    bool any = false;
    for (size_t i = 0; held && i < held->count; i++) {
        const struct report_wait *wait = held->items[i]->wait;
        if (wait->kind != WAIT_SYNCHRONIZER || wait->readers)
            continue;
        writer_put(out, any ? "" : "   Locked ownable synchronizers:\n");
        writer_put(out, "\t");
        writer_printf(out, "- <0x%016" PRIx64 "> (a ", wait->lock.address);
        writer_text(out, wait->lock.class_name);
        writer_put(out, ")\n");
        any = true;
    }
    writer_put(out, any ? "\n" : "");
}

static void print_thread(const struct printer *printer, const struct view_thread *shown)
{
    struct writer *out = printer->out;
    const struct report_thread *thread = shown->thread;
    print_heading(out, shown);
    if (thread->is_java) {
        writer_put(out, "   java.lang.Thread.State: ");
        if (thread->java.state == JAVA_UNKNOWN)
            writer_put(out, "UNKNOWN");
        else
            put_java_state(out, thread->java.state);
        writer_end_line(out);
    }
    print_stack(printer, shown, false);
    writer_end_line(out);
    print_synchronizers(out, wait_graph_held_by(&printer->waits, thread));
}

static void print_deadlocked_wait(struct writer *out, const struct waiter *waiter)
{
    const struct report_wait *wait = waiter->wait;
    put_thread_name(out, waiter->thread);
    writer_put(out, ":\n");
    /* The JVM's own dump has no words for these. Parsers want two lines. */
    if (!wait_is_for_lock(wait) || wait->readers) {
        writer_put(out, "  ");
        put_wait(out, waiter);
        writer_put(out, ",\n  which depends on ");
        put_thread_name(out, waiter->owner);
        writer_end_line(out);
        return;
    }
    if (wait->kind == WAIT_MONITOR)
        writer_printf(out,
                      "  waiting to lock monitor 0x%016" PRIx64 " (object 0x%016" PRIx64 ", a ",
                      wait->monitor, wait->lock.address);
    else
        writer_printf(out, "  waiting for ownable synchronizer 0x%016" PRIx64 ", (a ",
                      wait->lock.address);
    writer_text(out, wait->lock.class_name);
    writer_put(out, "),\n  which is held by ");
    put_thread_name(out, waiter->owner);
    writer_end_line(out);
}

static void print_deadlocks(const struct printer *printer)
{
    struct writer *out = printer->out;
    size_t count = 0;
    VEC_EACH (finding, &printer->findings) {
        const waiter_list *cycle = finding->data;
        if (finding->kind != FINDING_DEADLOCK || !finding_is_selected(printer, finding))
            continue;
        writer_put(out, count ? "" : "\n");
        writer_put(out, "Found one Java-level deadlock:\n=============================\n");
        VEC_EACH (waiter, cycle)
            print_deadlocked_wait(out, *waiter);
        writer_put(out, "\nJava stack information for the threads listed above:\n"
                        "===================================================\n");
        VEC_EACH (waiter, cycle) {
            put_thread_name(out, (*waiter)->thread);
            writer_put(out, ":\n");
            print_stack(printer, view_find(&printer->view, (*waiter)->thread), true);
        }
        count++;
    }
    if (count) {
        writer_put(out, "\nFound ");
        writer_count(out, count, "deadlock");
        writer_put(out, ".\n\n");
    }
}

/* One analyser stops reading at the periodic task thread, so it comes last, as in the JVM's dump.
 */
enum part { PART_JAVA, PART_OTHER, PART_PERIODIC, PART_COUNT };

static enum part part_of(const struct report_thread *thread)
{
    if (thread->is_java)
        return PART_JAVA;
    return thread->name && strcmp(thread->name, "VM Periodic Task Thread") == 0 ? PART_PERIODIC
                                                                                : PART_OTHER;
}

void print_jstack(const struct printer *printer)
{
    struct writer *out = printer->out;
    const struct report *report = printer->report;
    if (report->process.captured_at) {
        writer_time(out, report->process.captured_at, "%F %T");
        writer_end_line(out);
    }
    writer_put(out, "Full thread dump ");
    writer_text(out, report->jvm.name ? report->jvm.name : report->process.name);
    writer_printf(out, " (%s):", report->jvm.version ? report->jvm.version : "unknown version");
    writer_put(out, "\n\n");
    for (enum part part = 0; part < PART_COUNT; part++)
        VEC_EACH (shown, &printer->view.threads)
            if (part_of((*shown)->thread) == part)
                print_thread(printer, *shown);
    print_deadlocks(printer);
}
