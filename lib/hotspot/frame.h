/* Physical frames, and the walk through a run of Java frames from one whose shape is known.
 *
 *          compiled                 interpreted
 *       | caller's frame |       | locals, arguments |
 *       | return address |       | return address    |
 *       | saved fp       |  fp > | saved fp          |
 *       | ...            |       | caller's sp       |  The interpreter and the adapters extend
 *  sp > | ...            |       | last sp, Method   |  their caller's frame, so its sp is saved.
 *                                | ... bcp, monitors |
 *
 * A compiled frame has the size that its blob states, and its fp is an ordinary register. */
#pragma once

#include "hotspot/site.h"

enum { MAX_FRAMES_PER_THREAD = 1 << 20 };

struct frame {
    uint64_t pc, sp, fp;
    const struct site *site; /* NULL for a native frame. */
    uint64_t chunk;          /* The StackChunk that holds it, or 0. */
    enum frame_trust trust : 8;
    bool interrupted : 1;  /* The pc is not a return address. */
    bool unsettled : 1;    /* Stopped between calls: its monitors are unknown. */
    bool signal_frame : 1; /* A signal trampoline. */
    bool after_gap : 1;    /* The frames before it are lost. */
    bool after_frozen : 1; /* A virtual thread's frames before it are in chunks. */
};

typedef VEC(struct frame) frame_stack;

/* One run of Java frames, which ends where native code called Java. */
struct java_walk {
    struct jvm *jvm;
    uint64_t vm_thread; /* 0 on a thread that the JVM does not know. */
    struct range stack;
    uint64_t signature_mask;
    frame_stack *frames; /* Appended to. */

    /* Once the run is whole: */
    struct registers caller; /* The native frame below. */
    bool entered;            /* The run ended in an entry frame, and so `anchor` is known. */
    struct anchor anchor;    /* Of the next run. */
    /* Otherwise: */
    const char *lost;
};

/* Walks from a frame that stands at a call. `callee_is_java` rules out a stub's frame there.
 * On failure the frames that were sound stay appended. */
bool java_walk_from_call(struct java_walk *walk, struct anchor start, bool callee_is_java);

/* From code that thaws or freezes a virtual thread's frames: skips whatever is left of them above
 * the continuation's entry, and walks the carrier. On failure nothing is appended. */
bool java_walk_from_transit(struct java_walk *walk, uint64_t pc, uint64_t sp);

/* For a thread whose top compiled frame is being replaced by interpreted ones. False, with nothing
 * appended, if it is not in that state. */
bool java_walk_deoptimizing(struct java_walk *walk);

/* The site of a compiled frame at `sp`, also when it has been marked for deoptimization. */
const struct site *frame_site(struct jvm *jvm, uint64_t pc, uint64_t sp);
/* The site of the interpreted frame at `fp`, by its saved bcp. NULL if there is no such frame. */
const struct site *frame_interpreted_site(struct jvm *jvm, uint64_t fp);

static inline uint64_t frame_slot(const struct jvm *jvm, uint64_t fp, int slot)
{
    return fp + (uint64_t)(int64_t)slot * jvm->vm.word;
}

/* 0 if unreadable. */
static inline uint64_t frame_word(const struct jvm *jvm, uint64_t fp, int slot)
{
    return memory_word_or_zero(jvm->vm.memory, frame_slot(jvm, fp, slot));
}

/* Appends the calls that a Java or stub frame stands for, with the monitors that they hold.
 * `callee` is the frame before it, or NULL. `vm_thread` owns the stack, and may be 0. */
void frame_describe(struct jvm *jvm, uint64_t vm_thread, const struct frame *frame,
                    const struct frame *callee, frame_list *out);
