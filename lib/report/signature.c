#include "report/signature.h"

#include <stdio.h>
#include <xxhash.h>

#include "base/addrmap.h"
#include "report/origin.h"

/* Changing any of this changes the signatures that users have collected. */
enum { NATIVE_FRAMES = 5, JAVA_FRAMES = 2, OVERFLOW_FRAMES = 512, OVERFLOW_REPEATS = 4 };

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

/* A JNI library is often unpacked under a random name, so its name is the last resort. */
static uint64_t hash_frame(const struct report *report, const struct source_frame *frame,
                           uint64_t seed)
{
    if (frame->function)
        return hash_text(frame->function, seed);
    if (!frame->module)
        return hash_text("?", seed);
    VEC_EACH (module, &report->modules)
        if (module->build_id && frame->pc >= module->start && frame->pc < module->end)
            return hash_text(module->build_id, seed + frame->offset);
    return hash_text(lbasename(frame->module), seed + frame->offset);
}

/* Frames that come and go with the compile mode, the CPU model or the debug files at hand. */
static bool is_incidental(const struct source_frame *frame)
{
    return frame->kind == FRAME_STUB || frame_in_libc(frame) || frame_is_glue(frame) ||
           (frame->kind == FRAME_NATIVE && frame->inlined);
}

static bool is_unsafe_method(const struct source_frame *frame)
{
    return frame->kind == FRAME_JAVA && frame->function &&
           (starts_with(frame->function, "sun.misc.Unsafe.") ||
            starts_with(frame->function, "jdk.internal.misc.Unsafe."));
}

/* For a fault in Java code, the innermost method of the program itself; else NULL. Compiled code
 * makes an Unsafe access in place and keeps no record of what it inlined there, while the
 * interpreter calls through the JDK into libjvm. This is the one frame that both have. */
static const struct source_frame *faulting_java_method(const struct report_crash *crash)
{
    const struct source_frame *frames = crash->thread->frames;
    const size_t count = crash->thread->frame_count;
    size_t at = crash->frame;
    bool in_place = true;
    for (; at < count && frames[at].kind != FRAME_JAVA; at++)
        in_place &= frames[at].kind == FRAME_STUB;
    if (at >= count || !(in_place || is_unsafe_method(&frames[at])))
        return NULL;
    for (; at < count; at++)
        if (frames[at].kind == FRAME_JAVA && frame_in_program(&frames[at]))
            return &frames[at];
    return NULL;
}

static uint64_t hash_innermost(const struct report *report, uint64_t hash)
{
    const struct report_thread *thread = report->crash.thread;
    const struct source_frame *method = faulting_java_method(&report->crash);
    if (method)
        return hash_frame(report, method, hash);
    size_t native = 0, java = 0;
    for (size_t i = report->crash.frame; i < thread->frame_count && java < JAVA_FRAMES; i++) {
        const struct source_frame *frame = &thread->frames[i];
        if (is_incidental(frame))
            continue;
        if (frame->kind == FRAME_JAVA)
            java++;
        else if (java || native++ >= NATIVE_FRAMES)
            continue;
        hash = hash_frame(report, frame, hash);
    }
    return hash;
}

/* The stack runs out at any point of a recursion, so only the set of its functions is stable.
 * 0 if nothing recurs. */
static uint64_t hash_recursion(const struct report *report)
{
    const struct report_thread *thread = report->crash.thread;
    const size_t end = MIN(thread->frame_count, report->crash.frame + OVERFLOW_FRAMES);
    struct addrmap counts = {0};
    uint64_t sum = 0;
    for (size_t i = report->crash.frame; i < end; i++) {
        if (is_incidental(&thread->frames[i]))
            continue;
        const uint64_t hash = hash_frame(report, &thread->frames[i], 0);
        size_t *count = addrmap_find(&counts, hash);
        if (!count)
            count = addrmap_add(&counts, hash, sizeof *count);
        if (++*count == OVERFLOW_REPEATS)
            sum += hash;
    }
    addrmap_free(&counts);
    return sum;
}

/* What went wrong, without the parts of a message that differ from run to run. */
static uint64_t hash_cause(const struct report_crash *crash)
{
    const char *message = crash->message ?: "";
    switch (crash->cause) {
    case CAUSE_SIGNAL:
        break;
    case CAUSE_JVM_ERROR:
        return hash_text(crash->file ?: "", hash_text("error", 0));
    case CAUSE_JVM_NATIVE_MEMORY:
        return hash_text("native memory", 0);
    case CAUSE_JAVA_OUT_OF_MEMORY:
        return hash_text(strstr(message, "space") ? strrchr(message, ':') ?: "" : "",
                         hash_text("OutOfMemoryError", 0));
    case CAUSE_LIBC:
        /* Which of its checks finds a damaged heap is a matter of chance. */
        return hash_text(strstr(message, "Assertion") ?: "", hash_text("libc", 0));
    case CAUSE_CXX_EXCEPTION:
        return hash_text(crash->exception_type, 0);
    }
    return hash_text("signal", (uint64_t)crash->signal);
}

/* Whether a frame that tells bugs apart comes before any that are lost. */
static bool knows_culprit(const struct report_crash *crash)
{
    for (size_t i = crash->frame; i < crash->thread->frame_count; i++) {
        const struct source_frame *frame = &crash->thread->frames[i];
        if (frame->after_gap)
            return false;
        if (!is_incidental(frame) && (frame->function || frame->module))
            return true;
    }
    return false;
}

bool crash_signature(const struct report *report, char out[CRASH_SIGNATURE_SIZE])
{
    const struct report_crash *crash = &report->crash;
    if (!crash->thread || crash->first_signal_unknown)
        return false;
    uint64_t hash = crash->stack_overflow ? hash_recursion(report) : 0;
    if (!hash && !crash->frame_unknown && knows_culprit(crash))
        hash = hash_innermost(report, hash_cause(crash));
    else if (!hash && crash->file)
        hash = hash_text("line", hash_cause(crash) + crash->line);
    snprintf(out, CRASH_SIGNATURE_SIZE, "%012" PRIx64, hash >> 16);
    return hash != 0;
}
