#include "heap/stack_roots.h"

#include "hotspot/frames/chunk_walk.h"
#include "hotspot/frames/locals.h"
#include "hotspot/frames/variables.h"

enum { MAX_STACK_SCAN = 1 << 30 };

/* At the end of a frame: the caller's fp, which may hold a reference, and the return address. */
enum { LINK_WORDS = 2 };

struct scan {
    struct heap_graph *graph;
    struct jvm *jvm;
    const struct java_thread *thread;
    uint64_t next; /* The stack below this has been dealt with. */
    struct stack stack;
    scope_value_list places;
    struct variable_finder variables;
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

static bool is_compiled(const struct frame *frame)
{
    return frame->site && frame->site->kind == SITE_COMPILED && frame->site->blob;
}

/* On aarch64 an interpreted frame's sp lies below its whole expression stack, and the callee's
 * locals take the unused part of that. Newer JDKs keep last_sp as a count of words from fp. */
static uint64_t interpreted_frame_start(const struct jvm *jvm, const struct frame *frame)
{
    const uint64_t stored = frame_word(jvm, frame->fp, SLOT_LAST_SP);
    const uint64_t last_sp = stored > frame->fp ? frame->fp + stored * jvm->vm.word : stored;
    return last_sp > frame->sp && last_sp < frame->fp ? last_sp : frame->sp;
}

uint64_t stack_roots_frame_start(const struct jvm *jvm, const struct frame *frame)
{
    if (frame->site && frame->site->kind == SITE_BYTECODE && !frame->chunk)
        return interpreted_frame_start(jvm, frame);
    return frame->sp - (is_compiled(frame) ? LINK_WORDS * jvm->vm.word : 0);
}

/* Such a stub takes no reference and has made none yet, but saves registers that may be dead. */
static bool is_allocation_stub(const struct frame *frame)
{
    return frame->site && frame->site->kind == SITE_STUB && !frame->interrupted &&
           strstr(frame->site->calls[0].frame.function, "new_");
}

/* NULL for the newest frame, and for one that has called native code. */
static const struct frame *callee_of(const struct scan *scan, const struct frame *frame)
{
    return frame > scan->stack.frames.items && frame[-1].site ? frame - 1 : NULL;
}

/* The address of a place in a frame's OopMap; 0 for a register that no callee is known to have
 * saved. A stub has a map of those that it saves, and a method saves only fp. */
static uint64_t address_of(const struct scan *scan, const struct frame *frame,
                           const struct scope_value *place)
{
    struct jvm *jvm = scan->jvm;
    const struct frame *callee = callee_of(scan, frame);
    if (place->kind == VALUE_ON_STACK)
        return frame->sp + (uint64_t)place->number * STACK_SLOT_SIZE;
    if (!callee || callee->between_calls)
        return 0;
    const uint64_t saved = callee->site->kind == SITE_STUB && callee->site->blob
                               ? oop_map_saved_register(&jvm->vm, callee->site->blob->address,
                                                        callee->sp, place->number)
                               : 0;
    if (saved || place->number != jvm->abi->fp_number)
        return saved;
    return callee->site->kind == SITE_BYTECODE ? callee->fp
                                               : frame_slot(jvm, frame->sp, -LINK_WORDS);
}

/* False if it could not be read. */
static bool add_mapped(struct scan *scan, const struct frame *frame,
                       const struct scope_value *place)
{
    const struct vm *vm = &scan->jvm->vm;
    const uint64_t address = address_of(scan, frame, place);
    uint64_t value;
    if (!memory_uint(vm->memory, address, place->narrow ? NARROW_SIZE : vm->word, &value))
        return false;
    /* An interpreted callee keeps fp below its own variables, but the root is the caller's. */
    const uint64_t slot = MAX(address, stack_roots_frame_start(scan->jvm, frame));
    if (place->narrow)
        add_root(scan, compression_decode(&scan->jvm->heap->oops, value), slot, ROOT_EXACT);
    else
        add_wide(scan, value, slot, ROOT_EXACT);
    return true;
}

/* A frame's map leaves out the arguments that it has put on the stack, so it says all only if the
 * callee has a map too, or is interpreted and has copied them. */
static bool scan_mapped(struct scan *scan, const struct frame *frame, bool callee_is_known)
{
    struct vm *vm = &scan->jvm->vm;
    const struct blob *blob = frame->site->blob;
    const struct frame *callee = callee_of(scan, frame);
    const uint64_t link = LINK_WORDS * vm->word;
    if (frame->interrupted || blob->frame_size < link || frame->sp < scan->next ||
        !oop_map_references(vm, blob, frame->pc, &scan->places))
        return false;
    bool has_all = true;
    VEC_EACH (place, &scan->places)
        has_all &= add_mapped(scan, frame, place);
    const bool is_allocating = callee && is_allocation_stub(callee);
    if (callee_is_known && has_all && (is_allocating || scan->next == frame->sp - link))
        scan->next = frame->sp;
    guess_up_to(scan, frame->sp, true);
    if (callee_is_known)
        scan->next = frame->sp + blob->frame_size - link;
    return true;
}

/* Of the outermost method of a Java frame. NULL for any other frame. */
static const struct variable_list *variables_of(struct scan *scan, const struct frame *frame)
{
    const struct site *site = frame ? frame->site : NULL;
    const struct site_call *call = site && site->count ? &site->calls[site->count - 1] : NULL;
    const struct method *method = call && call->method ? method_at(scan->jvm, call->method) : NULL;
    if (!method)
        return NULL;
    const bool is_placed = site->kind == SITE_BYTECODE && !call->frame.approximate;
    return variables_at(&scan->variables, method, is_placed ? call->bci : UNKNOWN_BCI);
}

static void add_word_in_use(struct scan *scan, uint64_t slot)
{
    add_wide(scan, memory_word_or_zero(scan->jvm->vm.memory, slot), slot, ROOT_IN_USE);
}

/* The newest operands are the callee's arguments, which it may have dropped. In place of operands a
 * native method has arguments for C, with gaps between them. */
static uint64_t first_operand(struct scan *scan, const struct frame *frame)
{
    struct jvm *jvm = scan->jvm;
    const struct method *method = method_at(jvm, frame->site->calls[0].method);
    const struct variable_list *callee = variables_of(scan, callee_of(scan, frame));
    if (!method || method->is_native)
        return frame_slot(jvm, frame->fp, jvm->bcp_slot);
    return frame_slot(jvm, interpreted_frame_start(jvm, frame),
                      callee ? (int)callee->parameter_slots : 0);
}

/* An interpreted frame's operands and monitors, and the variables that its bytecodes make
 * references. */
static void add_words_in_use(struct scan *scan, const struct frame *frame)
{
    struct jvm *jvm = scan->jvm;
    const uint64_t word = jvm->vm.word;
    const struct variable_list *own = variables_of(scan, frame);
    if (frame->interrupted || frame->between_calls || !own ||
        !range_contains(scan->thread->stack, frame->fp))
        return;
    for (uint64_t slot = MAX(first_operand(scan, frame), scan->thread->stack.start);
         slot < frame->fp && jvm->vm.effort_left; slot += word)
        add_word_in_use(scan, slot);
    const uint64_t first = locals_first_slot(jvm, frame->fp, own->slot_count);
    for (uint32_t i = MIN(own->slot_count, MAX_SLOTS); first && i--;)
        if (own->references[i / SLOTS_IN_WINDOW] >> i % SLOTS_IN_WINDOW & 1)
            add_word_in_use(scan, first - i * word);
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
        } else if (is_compiled(frame)) {
            callee_is_known = scan_mapped(scan, frame, callee_is_known);
        } else if (frame->site->kind == SITE_BYTECODE) {
            /* The interpreter keeps only full references, and its numbers look like narrow ones. */
            guess_up_to(scan, frame->sp, true);
            guess_up_to(scan, frame->fp, false);
            add_words_in_use(scan, frame);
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
    struct scan scan = {.graph = graph, .jvm = jvm, .variables.jvm = jvm};
    bool whole = true;
    VEC_EACH (thread, &jvm->threads) {
        scan.thread = thread;
        whole &= scan_thread(&scan);
    }
    VEC_FREE(&scan.stack.frames);
    VEC_FREE(&scan.places);
    variable_finder_free(&scan.variables);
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
        const uint64_t start = stack_roots_frame_start(jvm, frame);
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
