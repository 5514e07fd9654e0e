#include "report/waits.h"

#include "report/origin.h"

/* The innermost frame outside libc, or NULL. */
static const struct source_frame *caller_of_libc(const struct report_thread *thread)
{
    for (size_t i = 0; i < thread->frame_count; i++)
        if (!frame_in_libc(&thread->frames[i]))
            return &thread->frames[i];
    return NULL;
}

/* A stub does not count: native code that ends in a tail call leaves one as libc's caller. */
static bool is_jvm_function(const struct source_frame *frame)
{
    return frame && frame->kind == FRAME_NATIVE && frame_in_jvm(frame);
}

/* On JDK 8 a thread takes Reference.lock before it asks for a collection. A full collection hides
 * the lock's class. */
static bool awaits_pending_list_lock(const struct report_thread *thread)
{
    const char *class_name = thread->wait.lock.class_name;
    if (class_name)
        return strcmp(class_name, "java.lang.ref.Reference$Lock") == 0;
    for (size_t i = 0; i < thread->frame_count; i++) {
        const char *function = thread->frames[i].function;
        if (function && (strstr(function, "acquire_pending_list_lock") ||
                         starts_with(function, "java.lang.ref.Reference.tryHandlePending")))
            return true;
    }
    return false;
}

const char *wait_runtime_of(const struct report *report, const struct report_thread *thread)
{
    if (thread->wait.kind == WAIT_MONITOR && awaits_pending_list_lock(thread))
        return "the JVM";
    if (thread->wait.kind != WAIT_PTHREAD_MUTEX)
        return NULL;
    const uint64_t mutex = thread->wait.lock.address;
    VEC_EACH (module, &report->modules)
        if (mutex >= module->start && mutex < module->end && module_is_libc(module->path))
            return "libc";
    return is_jvm_function(caller_of_libc(thread)) ? "the JVM" : NULL;
}

static const struct report_thread *platform_thread_of(const struct report_thread *thread)
{
    return thread->java.carrier ? thread->java.carrier : thread;
}

bool thread_sleeps_outside_runtime(const struct report_thread *thread)
{
    if (!platform_thread_of(thread)->in_system_call)
        return false;
    for (size_t i = 0; i < thread->frame_count; i++) {
        const struct source_frame *frame = &thread->frames[i];
        /* The loader makes system calls of its own under its lock, whoever has called it. */
        if (frame->kind != FRAME_NATIVE || frame_in_jvm(frame) ||
            (frame_in_libc(frame) && starts_with(lbasename(frame->module), "ld-linux")))
            break;
        if (frame_in_program(frame) || (frame->function && (strstr(frame->function, "write") ||
                                                            strcmp(frame->function, "exit") == 0)))
            return true;
    }
    return false;
}

/* The library's own daemons run Java code even when idle; this is all that they then run. */
static bool is_idle_daemon_frame(const struct source_frame *frame)
{
    static const char *const prefixes[] = {"java.lang.ref.",
                                           "jdk.internal.ref.CleanerImpl.run",
                                           "java.lang.Object.wait",
                                           "java.lang.Thread.run",
                                           "jdk.internal.ref.CleanerImpl$",
                                           "jdk.internal.misc.InnocuousThread.run",
                                           "jdk.internal.misc.Unsafe.park",
                                           "java.util.concurrent.locks.",
                                           NULL};
    return starts_with_any(frame->function, prefixes);
}

static bool runs_no_java_work(const struct report_thread *thread)
{
    bool in_java = false, handles_references = false;
    for (size_t i = 0; i < thread->frame_count; i++) {
        const struct source_frame *frame = &thread->frames[i];
        if (frame->kind != FRAME_JAVA)
            continue;
        if (!is_idle_daemon_frame(frame))
            return false;
        in_java = true;
        handles_references |= starts_with(frame->function, "java.lang.ref.");
    }
    return in_java == handles_references;
}

bool thread_is_service(const struct report *report, const struct report_thread *thread)
{
    if (!report->jvm.present || report->jvm.starting || !runs_no_java_work(thread))
        return false;
    bool in_jvm = false;
    for (size_t i = 0; i < thread->frame_count; i++) {
        if (frame_in_program(&thread->frames[i]) || thread->frames[i].signal_frame)
            return false;
        in_jvm |= frame_in_jvm(&thread->frames[i]);
    }
    return in_jvm;
}

/* An idle worker holds nothing that another thread could wait for. A virtual thread that reads a
 * socket is parked, but like a platform thread that does so it waits for no thread. */
static bool waits_for_work_or_input(const struct report_thread *thread)
{
    static const char *const functions[] = {"java.util.concurrent.ThreadPoolExecutor.getTask",
                                            "java.util.concurrent.ForkJoinPool.awaitWork",
                                            "java.util.concurrent.DelayScheduler.loop",
                                            "java.util.TimerThread.mainLoop",
                                            "java.lang.VirtualThread.unblockVirtualThreads",
                                            "sun.nio.ch.Poller.",
                                            NULL};
    for (size_t i = 0; i < thread->frame_count && !frame_in_program(&thread->frames[i]); i++)
        if (thread->frames[i].kind == FRAME_JAVA &&
            starts_with_any(thread->frames[i].function, functions))
            return true;
    return false;
}

/* "CountDownLatch" of "java.util.concurrent.CountDownLatch$Sync". */
static const char *name_blocker(const char *class_name)
{
    static const char *const known[] = {"Condition",      "StampedLock",       "FutureTask",
                                        "CountDownLatch", "CompletableFuture", "Semaphore"};
    for (size_t i = 0; starts_with(class_name, "java.util.concurrent.") && i < ARRAY_SIZE(known);
         i++)
        if (strstr(class_name, known[i]))
            return known[i];
    return class_name;
}

static const char *name_java_wait(const struct report_thread *thread)
{
    const char *name = thread->java.state == JAVA_IN_WAIT ? "Object.wait" : "LockSupport.park";
    for (size_t i = 0; i < thread->frame_count && !frame_in_program(&thread->frames[i]); i++) {
        const struct source_frame *frame = &thread->frames[i];
        if (frame->function && strcmp(frame->function, "java.lang.Thread.join") == 0)
            return "Thread.join";
        if (frame->lock_count && frame->locks[0].action == LOCK_PARKING &&
            frame->locks[0].class_name)
            name = name_blocker(frame->locks[0].class_name);
    }
    return name;
}

static const char *name_native_wait(const struct report *report, const struct report_thread *thread)
{
    const struct report_thread *platform = platform_thread_of(thread);
    if (!platform->in_futex || platform->futex_timed)
        return NULL;
    if (!is_jvm_function(caller_of_libc(thread)) || thread_sleeps_outside_runtime(thread))
        return "native code";
    /* A safepoint is a finding of its own, and explains the waits of the threads that it stopped.
     */
    const bool stopped = report_in_safepoint(&report->jvm) && !platform->java.holds_up_safepoint;
    return thread->is_java && !stopped ? "the JVM's own code" : NULL;
}

static const char *name_wait(const struct report *report, const struct report_thread *thread)
{
    static const char UNKNOWN_OWNER[] = "a lock of unknown owner";
    const struct report_wait *wait = &thread->wait;
    if (wait->kind != WAIT_NONE) {
        if (wait->timed || wait->owner)
            return NULL;
        return wait->holder == HOLDER_READERS   ? "a lock held for reading"
               : wait->holder == HOLDER_UNKNOWN ? UNKNOWN_OWNER
                                                : NULL;
    }
    switch (thread->java.state) {
    case JAVA_BLOCKED:
        return UNKNOWN_OWNER;
    case JAVA_IN_WAIT:
    case JAVA_PARKED:
        return name_java_wait(thread);
    case JAVA_UNKNOWN:
    case JAVA_RUNNABLE:
        return name_native_wait(report, thread);
    default:
        return NULL;
    }
}

const char *wait_unchecked(const struct report *report, const struct report_thread *thread)
{
    const char *name = thread->java.mounted ? NULL : name_wait(report, thread);
    const bool idle =
        name && (waits_for_work_or_input(thread) ||
                 (thread_is_service(report, thread) && !thread_sleeps_outside_runtime(thread)));
    return idle ? NULL : name;
}
