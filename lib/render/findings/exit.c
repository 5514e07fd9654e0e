/* The findings that threads keep a JVM from exiting. */
#include "render/findings/contention.h"
#include "render/phrases.h"
#include "report/waits.h"

static void put_label_as_text(const struct printer *printer, const struct finding *finding)
{
    writer_text(printer->out, finding->label);
}

static void find_left_attached(struct printer *printer)
{
    struct finding finding = {.kind = FINDING_EXIT, .put_text = put_label_as_text};
    VEC_EACH (thread, &printer->report->threads)
        if ((*thread)->java.left_attached)
            VEC_PUSH(&finding.threads, *thread);
    const size_t count = finding.threads.count;
    if (!count)
        return;
    finding.label = arena_printf(&printer->arena, "%zu thread%s that ended without detaching",
                                 count, count == 1 ? "" : "s");
    findings_add(printer, finding);
}

static void print_exit(const struct printer *printer, const struct finding *findings, size_t count,
                       size_t lines)
{
    enum { FIXED_LINES = 4, MAX_SPARE = 6 };
    (void)count; /* A JVM is at one stage of its exit. */
    begin_finding(printer, findings);
    if (findings->threads.count == 1)
        print_doing(printer, findings->threads.items[0]);
    else
        print_places(printer, findings->threads.items, findings->threads.count, "alive",
                     MIN(lines - MIN(lines, FIXED_LINES), MAX_SPARE));
    end_section(printer->out);
}

static void put_hook_text(const struct printer *printer, const struct finding *finding)
{
    writer_put(printer->out, "the JVM is exiting, and waits for the shutdown hook ");
    put_thread(printer->out, finding->threads.items[0]);
}

static void find_slow_hook(struct printer *printer)
{
    static const char *const hooks[] = {"java.lang.ApplicationShutdownHooks.runHooks", NULL};
    VEC_EACH (thread, &printer->report->threads) {
        const struct report_wait *wait = &(*thread)->wait;
        const struct waiter *waiter = wait_graph_waiter(&printer->waits, *thread);
        if (wait->kind != WAIT_JOIN || (waiter && waiter->deadlocked) ||
            !thread_calls(*thread, hooks))
            continue;
        struct finding finding = {.kind = FINDING_EXIT,
                                  .label = "an exit held up by a shutdown hook",
                                  .put_text = put_hook_text,
                                  .print = print_exit};
        VEC_PUSH(&finding.threads, wait->owner);
        findings_add(printer, finding);
        return;
    }
}

/* Once main has returned, the launcher attaches its thread again under this name. */
static bool awaits_last_thread(const struct report_thread *thread)
{
    static const char *const destroy[] = {"jni_DestroyJavaVM", "Threads::destroy_vm", NULL};
    return thread->is_java && thread->in_futex && !thread_top_java_frame(thread) &&
           ((thread->name && strcmp(thread->name, "DestroyJavaVM") == 0) ||
            thread_calls(thread, destroy));
}

static bool keeps_jvm_alive(const struct report_thread *thread)
{
    return thread->java.described && !thread->java.daemon && !awaits_last_thread(thread);
}

/* It runs, or only the JVM has stopped it. */
static bool works(const struct report_thread *thread)
{
    return thread_activity(thread) == ROLE_RUNNING ||
           (thread->java.state == JAVA_RUNNABLE && thread->java.activity != ACTIVITY_NATIVE);
}

static bool has_timeout(const struct report_thread *thread)
{
    const enum java_state state = thread->java.state;
    return state == JAVA_SLEEPING || state == JAVA_IN_TIMED_WAIT || state == JAVA_TIMED_PARKED;
}

/* Many a program's main returns once its other threads work, or wait for a timer, a peer or a user.
 * A server may leave even its listening to daemons. */
static bool is_meant_to_live(const struct report_thread *thread)
{
    static const char *const listens[] = {"sun.nio.ch.ServerSocketChannelImpl.accept",
                                          "java.net.ServerSocket.accept",
                                          "sun.nio.ch.SelectorImpl.",
                                          "sun.nio.ch.EPollPort",
                                          "io.netty.channel.",
                                          NULL};
    static const char *const serves[] = {"java.net.SocketInputStream.",
                                         "java.net.Socket$SocketInputStream.",
                                         "java.net.DatagramSocket.receive",
                                         "sun.nio.fs.",
                                         "sun.rmi.transport.ObjectTable$Reaper.",
                                         "java.awt.EventDispatchThread.",
                                         NULL};
    /* These daemons listen in any program that is being monitored, or has made a request. */
    static const char *const bystanders[] = {"sun.rmi.transport.", "jdk.internal.net.http.", NULL};
    if (keeps_jvm_alive(thread))
        return works(thread) || has_timeout(thread) || thread->io ||
               thread_calls(thread, listens) || thread_calls(thread, serves);
    return thread_calls(thread, listens) && !thread_calls(thread, bystanders);
}

static void put_alive_text(const struct printer *printer, const struct finding *finding)
{
    const size_t count = finding->threads.count;
    writer_put(printer->out, "main has returned, and ");
    writer_count(printer->out, count, "non-daemon thread");
    writer_printf(printer->out, " keep%s the JVM from exiting", count == 1 ? "s" : "");
}

static void find_survivors(struct printer *printer)
{
    const struct report *report = printer->report;
    bool returned = false;
    VEC_EACH (thread, &report->threads)
        returned |= awaits_last_thread(*thread);
    if (!returned)
        return;
    VEC_EACH (thread, &report->threads)
        if (is_meant_to_live(*thread))
            return;
    struct finding finding = {.kind = FINDING_EXIT,
                              .label = "a JVM kept from exiting",
                              .put_text = put_alive_text,
                              .print = print_exit};
    VEC_EACH (thread, &report->threads)
        if (keeps_jvm_alive(*thread))
            VEC_PUSH(&finding.threads, *thread);
    if (finding.threads.count)
        findings_add(printer, finding);
}

void find_exit(struct printer *printer)
{
    /* Any other finding says better why the threads have not ended. */
    if (!printer->findings.count && !report_in_safepoint(&printer->report->jvm))
        find_survivors(printer);
    find_slow_hook(printer);
    find_left_attached(printer);
}
