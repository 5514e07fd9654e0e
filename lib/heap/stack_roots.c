#include "heap/stack_roots.h"

#include "hotspot/frames/chunk_walk.h"

enum { MAX_STACK_SCAN = 1 << 30 };

struct scan {
    struct heap_graph *graph;
    struct jvm *jvm;
    const struct java_thread *thread;
    uint64_t next; /* The stack below this has been dealt with. */
    struct stack stack;
    struct frame_words *words;
};

static void add_root(struct scan *scan, uint64_t object, uint64_t slot, enum root_trust trust)
{
    struct object read;
    if (scan->graph->roots.count < MAX_ROOTS && object_read(scan->graph->model, object, &read))
        VEC_PUSH(&scan->graph->roots,
                 (struct root){object, ROOT_STACK, trust, scan->thread->address, slot});
}

static void add_wide(struct scan *scan, uint64_t value, uint64_t slot, enum root_trust trust)
{
    struct zgc *zgc = &scan->jvm->heap->gc.zgc;
    const uint64_t colour =
        zgc->generational ? zgc_stack_colour(zgc, scan->thread->address, slot) : 0;
    add_root(scan, object_from_guess(scan->graph->model, value, colour), slot, trust);
}

/* The word may be an oop, or two narrow ones. */
static void add_guesses(struct scan *scan, uint64_t value, uint64_t slot, bool may_be_narrow)
{
    const struct compression *oops = &scan->jvm->heap->oops;
    add_wide(scan, value, slot, ROOT_DOUBTFUL);
    for (; may_be_narrow && oops->enabled && value; value >>= 32)
        add_root(scan, compression_decode(oops, (uint32_t)value), slot, ROOT_DOUBTFUL);
}

static void guess_up_to(struct scan *scan, uint64_t end, bool may_be_narrow)
{
    const struct vm *vm = &scan->jvm->vm;
    for (end = MIN(end, scan->thread->stack.end); scan->next < end && vm->effort_left;
         scan->next += vm->word)
        add_guesses(scan, memory_word_or_zero(vm->memory, scan->next), scan->next, may_be_narrow);
}

const struct thread *stack_roots_walk(struct jvm *jvm, const struct java_thread *java,
                                      struct stack *stack)
{
    const struct target *target = jvm->vm.target;
    stack->frames.count = 0;
    for (size_t i = 0; i < target->threads.count; i++)
        if (jvm->on_kernel_thread[i] == java) {
            stack_walk(&(struct stack_source){target, NULL, jvm, &target->threads.items[i], java},
                       stack);
            return &target->threads.items[i];
        }
    return NULL;
}

/* Such a stub takes no reference and has made none yet, but saves registers that may be dead. */
static bool is_allocation_stub(const struct frame *frame)
{
    return frame->site && frame->site->kind == SITE_STUB && !frame->interrupted &&
           strstr(frame->site->calls[0].frame.function, "new_");
}

/* False if the JVM has no record of where the frame stands. */
static bool add_frame_words(struct scan *scan, const struct frame *frame, enum root_trust trust)
{
    struct jvm *jvm = scan->jvm;
    if (!frame_words_find(scan->words, &scan->stack.frames, frame, scan->thread->stack))
        return false;
    const uint64_t start = frame_words_start(jvm, frame);
    VEC_EACH (word, &scan->words->found) {
        const uint64_t value = memory_uint_or_zero(jvm->vm.memory, word->address,
                                                   word->narrow ? NARROW_SIZE : jvm->vm.word);
        /* A callee may keep a register below its own variables, but the root is the caller's. */
        const uint64_t slot = MAX(word->address, start);
        if (word->narrow)
            add_root(scan, compression_decode(&jvm->heap->oops, value), slot, trust);
        else
            add_wide(scan, value, slot, trust);
    }
    return true;
}

/* A frame's map leaves out the arguments that it has put on the stack, so it says all only if the
 * callee has a map too, or is interpreted and has copied them. */
static bool scan_mapped(struct scan *scan, const struct frame *frame, bool callee_is_known)
{
    const struct blob *blob = frame->site->blob;
    const struct frame *callee = frame_callee(&scan->stack.frames, frame);
    const uint64_t link = LINK_WORDS * scan->jvm->vm.word;
    if (blob->frame_size < link || frame->sp < scan->next ||
        !add_frame_words(scan, frame, ROOT_EXACT))
        return false;
    const bool is_allocating = callee && is_allocation_stub(callee);
    if (callee_is_known && scan->words->has_all &&
        (is_allocating || scan->next == frame->sp - link))
        scan->next = frame->sp;
    guess_up_to(scan, frame->sp, true);
    if (callee_is_known)
        scan->next = frame->sp + blob->frame_size - link;
    return true;
}

/* The interpreter keeps only full references, and its numbers look like narrow ones. A callee that
 * is not known may still need the arguments, and the saved fp may be a compiled caller's. */
static void scan_interpreted(struct scan *scan, const struct frame *frame, bool callee_is_known)
{
    guess_up_to(scan, frame->sp, true);
    const bool is_known = add_frame_words(scan, frame, ROOT_IN_USE);
    if (is_known && callee_is_known)
        scan->next = MAX(scan->next, frame->fp);
    guess_up_to(scan, frame->fp, false);
    if (!is_known)
        return;
    guess_up_to(scan, scan->words->locals.start, true);
    scan->next = MAX(scan->next, scan->words->locals.end);
}

/* The call stub's frame ends with the arguments. Past it is native code, which keeps its references
 * in handles, and has stale ones in the slots that it has not used. */
static void skip_native_frames(struct scan *scan, const struct frame *entry)
{
    struct anchor next_run;
    if (!jvm_read_anchor(scan->jvm, frame_call_stub_anchor(scan->jvm, entry->fp), &next_run))
        return;
    guess_up_to(scan, entry->fp, false);
    scan->next = MAX(scan->next, next_run.sp ?: scan->thread->stack.end);
}

static void scan_frames(struct scan *scan)
{
    const frame_stack *frames = &scan->stack.frames;
    /* A native method's arguments are in its own frame. */
    bool callee_is_known = !scan->thread->is_busy;
    VEC_EACH (frame, frames) {
        if (!frame->site) {
            continue;
        } else if (frame_is_compiled(frame)) {
            callee_is_known = scan_mapped(scan, frame, callee_is_known);
        } else if (frame->site->kind == SITE_BYTECODE) {
            scan_interpreted(scan, frame, callee_is_known);
            callee_is_known = !frame->interrupted;
        } else {
            callee_is_known = is_allocation_stub(frame);
            if (frame->site->kind == SITE_ENTRY)
                skip_native_frames(scan, frame);
        }
    }
    guess_up_to(scan, scan->thread->stack.end, true);
}

/* A thread that has left Java code has all its oops in frames above its anchor, or in handles. The
 * JVM's own frames below the anchor are full of words that earlier calls have left. */
static bool scan_thread(struct scan *scan)
{
    const struct java_thread *thread = scan->thread;
    scan->next = thread->anchor.sp;
    if (!scan->next && !thread->is_busy)
        return true;
    const struct thread *kernel = stack_roots_walk(scan->jvm, thread, &scan->stack);
    if (kernel && !thread->anchor.sp) {
        const uint64_t sp = kernel->registers.values[scan->jvm->vm.target->arch->sp];
        scan->next = range_contains(thread->stack, sp) ? sp : scan->next;
        for (size_t i = 0; i < MAX_REGISTERS; i++)
            add_guesses(scan, kernel->registers.values[i], 0, true);
    }
    if (!range_contains(thread->stack, scan->next) ||
        thread->stack.end - scan->next > MAX_STACK_SCAN)
        return false;
    scan_frames(scan);
    return true;
}

bool stack_roots_find(struct heap_graph *graph, struct jvm *jvm)
{
    struct scan scan = {.graph = graph, .jvm = jvm, .words = graph->frame_words};
    bool whole = true;
    VEC_EACH (thread, &jvm->threads) {
        scan.thread = thread;
        whole &= scan_thread(&scan);
    }
    VEC_FREE(&scan.stack.frames);
    return whole && graph->roots.count < MAX_ROOTS;
}

/* The last Java frame that begins at or below the slot; for a register, the first. Unless the walk
 * `is_whole`, a frame must follow it, or the slot may be in frames that are lost. */
static struct source_frame frame_of_slot(const struct jvm *jvm, const frame_stack *frames,
                                         uint64_t chunk, uint64_t slot, bool is_whole)
{
    struct source_frame found = {0};
    VEC_EACH (frame, frames) {
        const struct site *site = frame->site;
        if (!site || frame->chunk != chunk)
            continue;
        const uint64_t start = frame_words_start(jvm, frame);
        is_whole |= start > slot || site->kind == SITE_ENTRY;
        if (site->count && site->calls[site->count - 1].frame.kind == FRAME_JAVA &&
            (!found.function || start <= slot))
            found = site->calls[site->count - 1].frame;
    }
    return is_whole ? found : (struct source_frame){0};
}

struct source_frame stack_root_frame(struct jvm *jvm, const struct root *root)
{
    struct stack stack = {0};
    VEC_EACH (thread, &jvm->threads)
        if (thread->address == root->thread)
            stack_roots_walk(jvm, thread, &stack);
    const struct source_frame found = frame_of_slot(jvm, &stack.frames, 0, root->slot, false);
    VEC_FREE(&stack.frames);
    return found;
}

struct source_frame frozen_root_frame(struct jvm *jvm, uint64_t vthread, uint64_t chunk,
                                      uint64_t slot)
{
    const struct target *target = jvm->vm.target;
    const uint64_t mask = target->threads.count ? target->threads.items->signature_mask : 0;
    AUTO_VEC frame_stack frames = {0};
    const bool is_whole = !chunk_walk(jvm, vthread, mask, &frames);
    return frame_of_slot(jvm, &frames, chunk, slot, is_whole);
}
