#include "report/waits.h"

#include "report/origin.h"
#include "report/shared_stack.h"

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
    if (!report->jvm.present || report->jvm.starting || thread->shared ||
        !runs_no_java_work(thread))
        return false;
    bool in_jvm = false;
    for (size_t i = 0; i < thread->frame_count; i++) {
        if (frame_in_program(&thread->frames[i]) || thread->frames[i].signal_frame)
            return false;
        in_jvm |= frame_in_jvm(&thread->frames[i]);
    }
    return in_jvm;
}

bool thread_calls(const struct report_thread *thread, const char *const *prefixes)
{
    for (size_t i = 0; i < thread->frame_count; i++)
        if (thread->frames[i].function && starts_with_any(thread->frames[i].function, prefixes))
            return true;
    return false;
}

static bool is_java_call(const struct source_frame *frame)
{
    return frame->kind == FRAME_JAVA && frame->function && !frame_is_glue(frame);
}

/* An idle worker holds nothing that another thread could wait for. A virtual thread that reads a
 * socket is parked, but like a platform thread that does so it waits for no thread. The names are
 * sought anywhere in a function's, since libraries are often shaded into other packages. */
bool thread_waits_for_work(const struct report_thread *thread)
{
    enum { QUEUE_FRAMES = 4 }; /* A pool may have a queue class of its own above its loop. */
    static const struct {
        const char *class_name, *method; /* How the one ends, and the other begins. */
    } calls[] = {{".ThreadPoolExecutor.", "getTask"},
                 {".ForkJoinPool.", "awaitWork"},
                 {"java.util.concurrent.DelayScheduler.", "loop"},
                 {"java.util.TimerThread.", "mainLoop"},
                 {"java.lang.VirtualThread.", "unblockVirtualThreads"},
                 {"sun.nio.ch.Poller.", ""},
                 {".QueuedThreadPool$Runner.", "idleJobPoll"},
                 {".QueuedThreadPool.", "idleJobPoll"},
                 {"$ReservedThread.", "reservedWait"},
                 {"$ReservedThread.", "waitForTask"},
                 {"EventExecutor.", "takeTask"},
                 {".EnhancedQueueExecutor$PoolThreadNode.", "park"},
                 {"WaitStrategy.", "waitFor"}};
    if (thread->shared)
        return thread->shared->waits_for_work;
    size_t own = 0;
    for (size_t i = 0; i < thread->frame_count && own <= QUEUE_FRAMES; i++) {
        const struct source_frame *frame = &thread->frames[i];
        if (!is_java_call(frame))
            continue;
        /* This runs for most frames of every thread, and one letter rules out nearly all. */
        const char *dot = strrchr(frame->function, '.');
        for (size_t j = 0; dot && j < ARRAY_SIZE(calls); j++)
            if ((dot[1] == *calls[j].method || !*calls[j].method) &&
                starts_with(dot + 1, calls[j].method) &&
                strstr(frame->function, calls[j].class_name))
                return true;
        own += frame_in_program(frame);
    }
    return false;
}

bool thread_is_lent_by_pool(const struct report_thread *thread)
{
    static const char *const functions[] = {
        "org.eclipse.jetty.io.ManagedSelector$SelectorProducer.select",
        "org.eclipse.jetty.server.AbstractConnector$Acceptor.run",
        "org.eclipse.jetty.util.thread.ReservedThreadExecutor$ReservedThread.reservedWait",
        "org.eclipse.jetty.util.thread.ReservedThreadExecutor$ReservedThread.waitForTask", NULL};
    return thread_calls(thread, functions);
}

const char *wait_exhausted_pool(const struct report_thread *thread)
{
    enum { POOL_FRAMES = 4 };
    /* `waits_in` calls the JDK in order to wait. `through`, if any, is a few calls further out. */
    static const struct {
        const char *waits_in, *through, *name;
    } pools[] = {
        {".hikari.util.ConcurrentBag.borrow", NULL, "HikariCP connection pool"},
        {".pool2.impl.LinkedBlockingDeque.", ".dbcp2.", "DBCP2 connection pool"},
        {".pool2.impl.LinkedBlockingDeque.", ".borrowObject", "Commons Pool object pool"},
        {"FairBlockingQueue.poll", ".tomcat.jdbc.pool.", "Tomcat JDBC connection pool"},
        {".tomcat.jdbc.pool.ConnectionPool.borrowConnection", NULL, "Tomcat JDBC connection pool"},
    };
    if (thread->shared)
        return thread->shared->exhausted_pool;
    const char *calls[POOL_FRAMES + 1];
    size_t count = 0;
    for (size_t i = 0; i < thread->frame_count && count < ARRAY_SIZE(calls); i++)
        if (is_java_call(&thread->frames[i]) && frame_in_program(&thread->frames[i]))
            calls[count++] = thread->frames[i].function;
    for (size_t i = 0; count && i < ARRAY_SIZE(pools); i++)
        for (size_t j = 0; strstr(calls[0], pools[i].waits_in) && j < count; j++)
            if (!pools[i].through || strstr(calls[j], pools[i].through))
                return pools[i].name;
    return NULL;
}

static bool has_any(const char *text, const char *const *parts)
{
    while (*parts && !strstr(text, *parts))
        parts++;
    return *parts;
}

/* Nothing tells a home-made pool's idle worker from a thread that needs an item of a queue, or a
 * notification, for its work. But the worker waits right in its loop, and borrows nothing. */
bool wait_holds_up_work(const struct report_thread *thread)
{
    enum { LOOP_FRAMES = 2 };
    static const char *const for_work[] = {".Semaphore.",     ".CountDownLatch.", ".StampedLock.",
                                           ".CyclicBarrier.", ".Phaser.",         "Future",
                                           "Queue.put",       "Deque.put",        "Queue.offer",
                                           "Thread.join",     "ForkJoinTask.",    NULL};
    static const char *const borrowing[] = {"orrow",   "cquire", "etConnection",
                                            "heckout", ".lease", NULL};
    if (thread->shared)
        return thread->shared->holds_up_work;
    if (thread_waits_for_work(thread))
        return false;
    size_t own = 0;
    for (size_t i = 0; i < thread->frame_count && own <= LOOP_FRAMES; i++) {
        const struct source_frame *frame = &thread->frames[i];
        if (!is_java_call(frame))
            continue;
        own += frame_in_program(frame);
        if (frame_in_program(frame) ? has_any(frame->function, borrowing)
                                    : !own && has_any(frame->function, for_work))
            return true;
    }
    return own > LOOP_FRAMES;
}

const char *wait_object_name(const char *class_name)
{
    static const char *const known[] = {
        "Condition",         "StampedLock", "FutureTask",       "CountDownLatch",
        "CompletableFuture", "Semaphore",   "SynchronousQueue", "Phaser"};
    for (size_t i = 0; starts_with(class_name, "java.util.concurrent.") && i < ARRAY_SIZE(known);
         i++)
        if (strstr(class_name, known[i]))
            return known[i];
    return class_name;
}

const char *wait_name_in_frames(const struct report_thread *thread)
{
    if (thread->shared)
        return thread->shared->java_wait_name;
    const char *name = NULL;
    for (size_t i = 0; i < thread->frame_count && !frame_in_program(&thread->frames[i]); i++) {
        const struct source_frame *frame = &thread->frames[i];
        if (frame->function && strcmp(frame->function, "java.lang.Thread.join") == 0)
            return "Thread.join";
        if (frame->lock_count && frame->locks[0].action == LOCK_PARKING &&
            frame->locks[0].class_name)
            name = wait_object_name(frame->locks[0].class_name);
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
    if (wait->kind != WAIT_NONE && wait->kind != WAIT_OWNERLESS) {
        if (wait->timed || wait->owner || wait->behind || wait->pool ||
            (wait->readers && wait->readers->complete && !wait->shared))
            return NULL;
        return wait->holder == HOLDER_READERS   ? "a lock held for reading"
               : wait->holder == HOLDER_UNKNOWN ? UNKNOWN_OWNER
                                                : NULL;
    }
    switch (thread->java.state) {
    case JAVA_BLOCKED:
        return UNKNOWN_OWNER;
    case JAVA_IN_WAIT:
        return wait_name_in_frames(thread) ?: "Object.wait";
    case JAVA_PARKED:
        return wait_name_in_frames(thread) ?: "LockSupport.park";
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
        name && (thread_waits_for_work(thread) ||
                 (thread_is_service(report, thread) && !thread_sleeps_outside_runtime(thread)));
    return idle ? NULL : name;
}
