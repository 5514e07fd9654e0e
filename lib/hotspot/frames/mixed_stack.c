#include "hotspot/frames/mixed_stack.h"

#include "hotspot/frames/chunk_walk.h"
#include "process/foreign_stack.h"

#include <elf.h>

enum { MAX_SWITCHES = 256, MAX_SCANNED_WORDS = 4096, MAX_FRAMES_AT_ONE_SP = 2 };

struct walker {
    const struct stack_source *source;
    struct stack *stack;
    const struct arch *arch;
    struct java_walk java;

    /* The next frame. */
    struct registers registers;
    bool interrupted;
    enum frame_trust trust;
    bool after_gap;

    struct anchor anchor; /* The JavaFrameAnchor of the next run of Java frames. */
    bool may_hide_java;   /* Java frames can follow although there is no anchor. */
    bool is_top_run;      /* No entry frame has been passed yet. */
    size_t switches, frames_at_this_sp;
};

static uint64_t current_sp(const struct walker *walker)
{
    return walker->registers.values[walker->arch->sp];
}

static bool lose(struct walker *walker, const char *reason)
{
    if (!walker->stack->lost)
        walker->stack->lost = reason;
    return false;
}

/* Goes on below a run of Java frames that began at index `first`. */
static bool finish_java_run(struct walker *walker, size_t first, bool whole, enum frame_trust trust)
{
    frame_stack *frames = &walker->stack->frames;
    if (frames->count > first) {
        frames->items[first].trust = trust;
        frames->items[first].after_gap = walker->after_gap;
    }
    if (!whole)
        return lose(walker, walker->java.lost);
    walker->registers = walker->java.caller;
    walker->interrupted = walker->after_gap = false;
    walker->trust = TRUST_VM;
    if (walker->java.entered) {
        walker->anchor = walker->java.anchor;
        walker->may_hide_java = walker->is_top_run = false;
    }
    return true;
}

static bool walk_deoptimizing(struct walker *walker)
{
    return walker->is_top_run && walker->source->java && java_walk_deoptimizing(&walker->java);
}

/* Preempting a virtual thread moves the anchor to its ContinuationEntry (set_anchor_to_entry in
 * runtime/continuationFreezeThaw.cpp), sp before pc. If that explains the run which begins at
 * `first`, the carrier's frames replace it. */
static bool walk_from_moving_anchor(struct walker *walker, size_t first)
{
    frame_stack *frames = &walker->stack->frames;
    if (!walker->may_hide_java || frames->count == first ||
        !chunk_walk_lacks_entry(frames->items + first, frames->count - first))
        return false;
    AUTO_VEC frame_stack carrier = {0};
    struct java_walk retry = walker->java;
    retry.frames = &carrier;
    const bool found = java_walk_from_transit(&retry, walker->anchor.pc, walker->anchor.sp);
    if (found) {
        retry.frames = frames;
        walker->java = retry;
        frames->count = first;
        VEC_EACH (frame, &carrier)
            VEC_PUSH(frames, *frame);
    }
    return found;
}

static bool walk_from_anchor(struct walker *walker)
{
    const size_t first = walker->stack->frames.count;
    const bool whole =
        walk_deoptimizing(walker) || java_walk_from_call(&walker->java, walker->anchor, false);
    return finish_java_run(walker, first, walk_from_moving_anchor(walker, first) || whole,
                           TRUST_VM);
}

/* StubRoutines that native code calls directly have frames that no anchor describes. */
static bool anchor_applies(const struct walker *walker)
{
    struct code_cache *code = &walker->source->jvm->code;
    /* set_last_Java_frame comes a few instructions before the call that pushes its pc. */
    if (!walker->anchor.sp || walker->interrupted)
        return false;
    const struct blob *blob = code_cache_blob(code, walker->registers.pc);
    return !blob || (blob->kind != BLOB_OTHER && blob->kind != BLOB_THAW) || blob->frame_size;
}

static bool walk_generated_code(struct walker *walker)
{
    struct jvm *jvm = walker->source->jvm;
    frame_stack *frames = &walker->stack->frames;
    const size_t first = frames->count;
    if (anchor_applies(walker))
        return walk_from_anchor(walker);
    if (walk_deoptimizing(walker))
        return finish_java_run(walker, first, true, TRUST_VM);
    if (java_walk_from_registers(&walker->java, &walker->registers, walker->interrupted))
        return finish_java_run(walker, first, true, walker->trust);
    const uint64_t pc = walker->registers.pc;
    const struct blob *blob = code_cache_blob(&jvm->code, pc);
    if (walker->anchor.sp && blob == code_cache_blob(&jvm->code, walker->anchor.pc))
        return walk_from_anchor(walker);
    const struct site *site = blob ? site_of_instruction(jvm, blob, pc, false) : NULL;
    if (site)
        VEC_PUSH(frames, (struct frame){.pc = pc, .site = site, .between_calls = true});
    if (site && blob->kind == BLOB_THAW &&
        java_walk_from_transit(&walker->java, pc, current_sp(walker)))
        return finish_java_run(walker, first, true, walker->trust);
    walker->java.lost = "no caller of this generated code leads to a whole Java stack";
    finish_java_run(walker, first, false, walker->trust);
    walker->after_gap = true;
    return walker->anchor.sp && walk_from_anchor(walker);
}

/* Whether `pc` can be the return from a leaf call, the only kind that sets no JavaFrameAnchor.
 * Such a call has no PcDesc, and in the interpreter leaves last_sp null. */
static bool may_be_leaf_call(struct jvm *jvm, uint64_t pc, uint64_t fp, struct range stack)
{
    const struct site *site = site_of_return(jvm, pc);
    uint64_t last_sp; /* A small core need not hold it. */
    if (site && site->kind == SITE_INTERPRETER)
        return range_contains(stack, fp) &&
               memory_word(jvm->vm.memory, frame_slot(jvm, fp, SLOT_LAST_SP), &last_sp) && !last_sp;
    return site && (site->kind == SITE_STUB || (site->kind == SITE_COMPILED && !site->is_exact));
}

/* Of the two runs at `first` and `second`, keeps the outermost frames that both have. */
static void keep_common_frames(frame_stack *frames, size_t first, size_t second)
{
    size_t common = 0;
    while (common < MIN(second - first, frames->count - second) &&
           frames->items[second - 1 - common].pc == frames->items[frames->count - 1 - common].pc &&
           frames->items[second - 1 - common].site ==
               frames->items[frames->count - 1 - common].site)
        common++;
    memmove(frames->items + first, frames->items + second - common, common * sizeof *frames->items);
    frames->count = first + common;
}

/* The last resort. Unwritten slots hold return addresses of calls that are over, and some of those
 * lead to a whole run of frames too. The live one is among them, so what all agree on is true. */
static bool scan_for_java(struct walker *walker)
{
    struct jvm *jvm = walker->source->jvm;
    frame_stack *frames = &walker->stack->frames;
    const size_t first = frames->count;
    struct range words = {current_sp(walker), walker->java.stack.end};
    for (size_t i = 0; i < MAX_SCANNED_WORDS && words.start >= walker->java.stack.start &&
                       words.start < words.end;
         i++) {
        const uint64_t slot = words.start;
        struct registers guess = {.pc = frame_word(jvm, slot, 0) & ~walker->java.signature_mask};
        words.start = frame_slot(jvm, slot, 1);
        if (!code_cache_contains(&jvm->code, guess.pc))
            continue;
        const uint64_t fp = frame_word(jvm, slot, -1);
        registers_set(&guess, walker->arch->fp, fp);
        registers_set(&guess, walker->arch->sp, words.start);
        const size_t before = frames->count;
        struct java_walk trial = walker->java;
        if ((before > first && !may_be_leaf_call(jvm, guess.pc, fp, walker->java.stack)) ||
            !java_walk_from_registers(&trial, &guess, false) || !trial.entered) {
            frames->count = before;
        } else if (before == first) {
            walker->java = trial;
            words.end = VEC_LAST(frames)->sp;
        } else {
            keep_common_frames(frames, first, before);
            if (frames->count == first)
                return false;
        }
    }
    return frames->count > first && finish_java_run(walker, first, true, TRUST_SCAN);
}

/* snapcore has no native unwinder, so it cannot find Java frames that have no JavaFrameAnchor. It
 * reads ahead for corestack instead: whatever any live word of the stack could lead to. */
static void read_ahead(struct walker *walker)
{
    const struct arch *arch = walker->arch;
    struct java_walk *java = &walker->java;
    uint64_t sp = current_sp(walker);
    if (arch->has_link_register)
        java_read_ahead_code(java,
                             walker->registers.values[arch->link_register] & ~java->signature_mask);
    /* A signal handler may have a stack of its own, with the frame of the signal at its end. */
    for (int i = 0; i < MAX_STACK_SWITCHES && sp && !range_contains(java->stack, sp); i++) {
        const uint64_t top = sp;
        java_read_ahead_stack(
            java, top,
            foreign_stack_in_use(walker->source->target, walker->source->thread, &sp).end);
    }
    if (range_contains(java->stack, sp))
        java_read_ahead_stack(java, sp, java->stack.end);
    vm_get(&java->jvm->vm, THREAD_POLL_PC, java->vm_thread);
    vm_get(&java->jvm->vm, THREAD_EXCEPTION_PC, java->vm_thread);
    java_walk_deoptimizing(java);
}

/* Native frames are lost, but the Java frames below them need not be. */
static bool skip_native_frames(struct walker *walker, const char *reason)
{
    lose(walker, reason);
    walker->after_gap = true;
    if (walker->anchor.sp)
        return walk_from_anchor(walker);
    if (!walker->may_hide_java)
        return false;
    if (walker->source->unwinder)
        return scan_for_java(walker);
    read_ahead(walker);
    return false;
}

/* Whether the next frame is on the stack that the thread was created with. A thread library puts
 * the thread pointer at the top of that, and the kernel the AT_RANDOM bytes. */
static bool is_on_own_stack(const struct walker *walker)
{
    const struct stack_source *source = walker->source;
    const uint64_t sp = current_sp(walker);
    if (source->java)
        return range_contains(source->java->stack, sp);
    const struct mapping *mapping = mappings_find(&source->target->mappings, sp);
    const struct range above = {sp, mapping ? mapping->end : 0};
    return range_contains(above, source->thread->tid == source->target->process.pid
                                     ? target_auxv(source->target, AT_RANDOM)
                                     : source->thread->thread_pointer);
}

/* A caller lies above its callee, unless a signal or a coroutine has switched stacks. */
static bool makes_progress(struct walker *walker, const struct unwind_step *step)
{
    const uint64_t sp = step->caller.values[walker->arch->sp];
    if (step->signal_frame ||
        (sp < current_sp(walker) && step->trust == TRUST_CFI && !is_on_own_stack(walker)))
        return ++walker->switches <= MAX_SWITCHES;
    walker->frames_at_this_sp = sp == current_sp(walker) ? walker->frames_at_this_sp + 1 : 0;
    return sp >= current_sp(walker) && walker->frames_at_this_sp <= MAX_FRAMES_AT_ONE_SP;
}

static bool walk_native_frame(struct walker *walker)
{
    const struct unwinder *unwinder = walker->source->unwinder;
    frame_stack *frames = &walker->stack->frames;
    if (!unwinder)
        return skip_native_frames(walker, "native frames were not unwound");
    struct unwind_step step = {0};
    unwinder->step(unwinder->self, &walker->registers, walker->interrupted, &step);
    VEC_PUSH(frames, (struct frame){.pc = walker->registers.pc,
                                    .sp = current_sp(walker),
                                    .trust = walker->trust,
                                    .interrupted = walker->interrupted,
                                    .signal_frame = step.signal_frame});
    if (step.result == UNWIND_END && !walker->anchor.sp)
        return false;
    if (step.result == UNWIND_END)
        return skip_native_frames(walker, "it runs on a coroutine's stack, and the native frames "
                                          "that switched to it are not followed");
    /* Only a thread's own stack is sure to go on. Any other may begin with any word. */
    if (step.returns_to_data && is_on_own_stack(walker))
        step.reason = "its return address is not code: the stack is damaged, or its CFI is wrong";
    if (step.result == UNWIND_LOST)
        return skip_native_frames(walker, step.reason);
    if (!makes_progress(walker, &step))
        return skip_native_frames(walker, "native unwinding left the stack");
    if (step.signal_frame && signal_is_fatal(step.signal))
        walker->stack->handler_frames = frames->count;
    walker->registers = step.caller;
    if (!step.signal_frame)
        walker->registers.pc &= ~walker->java.signature_mask;
    walker->interrupted = step.signal_frame;
    walker->trust = step.trust;
    return true;
}

/* What a walk reads goes into small cores and packs. The kernel puts the AT_RANDOM bytes below
 * the arguments and the environment, which the JVM counts as stack on the first thread. */
static struct range below_arguments(const struct target *target, struct range stack)
{
    const uint64_t limit = align_down(target_auxv(target, AT_RANDOM), target->arch->word_size);
    return limit && range_contains(stack, limit) ? (struct range){stack.start, limit} : stack;
}

static struct range stack_bounds(const struct stack_source *source, uint64_t sp)
{
    if (source->java)
        return source->java->stack;
    const struct mapping *mapping = mappings_find(&source->target->mappings, sp);
    return mapping ? (struct range){mapping->start, mapping->end} : (struct range){0};
}

/* The kernel runs threads of its own in a process, as for io_uring, and gives them no pc or sp. */
static bool is_kernel_worker(const struct stack_source *source)
{
    const struct thread *thread = source->thread;
    return !source->java && !thread->no_registers && !thread->registers.pc &&
           !thread->registers.values[source->target->arch->sp];
}

void stack_walk(const struct stack_source *source, struct stack *stack)
{
    const struct thread *thread = source->thread;
    const struct java_thread *java = source->java;
    *stack = (struct stack){.frames = {stack->frames.items, 0, stack->frames.capacity}};
    if (is_kernel_worker(source))
        return;
    struct walker walker = {
        .source = source,
        .stack = stack,
        .arch = source->target->arch,
        .java = {.jvm = source->jvm,
                 .vm_thread = java ? java->address : 0,
                 .signature_mask = thread->signature_mask,
                 .frames = &stack->frames},
        .registers = thread->registers,
        .interrupted = true,
        .trust = TRUST_CONTEXT,
        .anchor = java ? java->anchor : (struct anchor){0},
        .may_hide_java = java && java->is_busy,
        .is_top_run = true,
    };
    walker.java.stack = below_arguments(source->target, stack_bounds(source, current_sp(&walker)));
    bool more = !thread->no_registers || skip_native_frames(&walker, thread->no_registers);
    while (more && stack->frames.count < MAX_FRAMES_PER_THREAD) {
        const bool is_generated =
            source->jvm && code_cache_contains(&source->jvm->code, walker.registers.pc);
        more = is_generated ? walk_generated_code(&walker) : walk_native_frame(&walker);
    }
}
