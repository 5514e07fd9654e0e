/* Physical frames of generated code, and the walk through a run of them.
 *
 *          compiled                 interpreted
 *       | caller's frame |       | locals, arguments |
 *       | return address |       | return address    |
 *       | saved fp       |  fp > | saved fp          |
 *       | ...            |       | sender_sp         |  The interpreter and the adapters extend
 *  sp > | ...            |       | last_sp, Method   |  their caller's frame, so its sp is saved.
 *                                | ... bcp, monitors |
 *
 * A compiled frame has CodeBlob::_frame_size, and its fp is an ordinary register. Each sp here is
 * HotSpot's unextended_sp. */
#pragma once

#include "hotspot/frames/site.h"

enum { MAX_FRAMES_PER_THREAD = 1 << 20 };

struct frame {
    /* A compiled frame in a chunk has the address of its saved fp, whose value is the program's
     * data and is seldom needed. */
    uint64_t pc, sp, fp;
    const struct site *site; /* NULL for a native frame. */
    uint64_t chunk;          /* The StackChunk that holds it, or 0. */
    enum frame_trust trust : 8;
    bool interrupted : 1;   /* The pc is not a return address. */
    bool between_calls : 1; /* It has no PcDesc, so its monitors are unknown. */
    bool signal_frame : 1;  /* A signal trampoline. */
    bool after_gap : 1;     /* The frames before it are lost. */
    bool after_frozen : 1;  /* A virtual thread's frames before it are in chunks. */
};

typedef VEC(struct frame) frame_stack;

/* One run of Java frames, down to the call stub or UpcallStub through which native code called
 * Java. Each java_walk function appends its frames, and returns whether the run is whole. */
struct java_walk {
    struct jvm *jvm;
    uint64_t vm_thread; /* The JavaThread, or 0. */
    struct range stack;
    uint64_t signature_mask; /* Bits to clear in a return address. */
    frame_stack *frames;     /* Appended to. */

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

/* From any instruction of generated code or, without `interrupted`, from the return address of a
 * leaf call. On failure nothing is appended. */
bool java_walk_from_registers(struct java_walk *walk, const struct registers *registers,
                              bool interrupted);

/* From code that thaws or freezes a virtual thread's frames: skips whatever is left of them above
 * the ContinuationEntry, and walks the carrier. On failure nothing is appended. */
bool java_walk_from_transit(struct java_walk *walk, uint64_t pc, uint64_t sp);

/* From the thread's vframeArray, which lists the interpreted frames that are replacing a compiled
 * one while the stack is in no order. False, with nothing appended, if the thread has none. */
bool java_walk_deoptimizing(struct java_walk *walk);

/* These only read, so that a small core holds what a later walk needs: all that
 * `java_walk_from_registers` would read of the code at `pc`, whatever the registers hold; and the
 * same, with methods and monitors, for each word from `sp` to `end` that could be a return address.
 */
void java_read_ahead_code(struct java_walk *walk, uint64_t pc);
void java_read_ahead_stack(struct java_walk *walk, uint64_t sp, uint64_t end);

/* The site of a return address whose frame is at `sp`, or NULL. For a deopt handler it is that of
 * the original pc, which the frame keeps (nmethod::get_original_pc). */
const struct site *frame_site(struct jvm *jvm, uint64_t pc, uint64_t sp);
/* The site of the interpreted frame at `fp`, by its saved bcp. NULL if there is no such frame. */
const struct site *frame_interpreted_site(struct jvm *jvm, uint64_t fp);
/* Where the call stub's frame at `fp` keeps the JavaFrameAnchor of the next run of Java frames. */
uint64_t frame_call_stub_anchor(struct jvm *jvm, uint64_t fp);

/* The address `slot` words from `fp`. */
static inline uint64_t frame_slot(const struct jvm *jvm, uint64_t fp, int slot)
{
    return fp + (uint64_t)(int64_t)slot * jvm->vm.word;
}

/* The word there, or 0 if it is unreadable. */
static inline uint64_t frame_word(const struct jvm *jvm, uint64_t fp, int slot)
{
    return memory_word_or_zero(jvm->vm.memory, frame_slot(jvm, fp, slot));
}

/* False if the site of a Java or stub frame rules out that it holds a monitor. */
bool frame_may_lock(const struct frame *frame);
/* Appends the calls that a Java or stub frame stands for, with the monitors that they hold.
 * `callee` is the frame before it, or NULL. `vm_thread` owns the stack, and may be 0. */
void frame_describe(struct jvm *jvm, uint64_t vm_thread, const struct frame *frame,
                    const struct frame *callee, frame_list *out);
