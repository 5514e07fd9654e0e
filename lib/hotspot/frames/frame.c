/* The counterpart of frame::sender (cpu/<cpu>/frame_<cpu>.inline.hpp), with every step checked. */
#include "hotspot/frames/frame.h"

#include "hotspot/frames/locals.h"
#include "hotspot/frames/monitors.h"

enum { MAX_BYTECODES = 1 << 16, MAX_STACK_ARGUMENTS = 256, MAX_VFRAMES = 256, STEP_EFFORT = 8 };

enum step { STEP_ON, STEP_DONE, STEP_LOST };
enum callee { CALLEE_NATIVE, CALLEE_STUB, CALLEE_JAVA };

struct position {
    struct anchor at;
    uint64_t floor; /* The next frame's own words lie at or above it. */
    enum callee callee;
};

const struct site *frame_site(struct jvm *jvm, uint64_t pc, uint64_t sp)
{
    const struct site *site = site_of_return(jvm, pc);
    if (!site || site->kind != SITE_DEOPT_HANDLER)
        return site;
    const struct blob *blob = site->blob;
    site = site_of_return(jvm, memory_word_or_zero(jvm->vm.memory, sp + blob->original_pc_offset));
    return site && site->blob == blob && site->kind == SITE_COMPILED ? site : NULL;
}

const struct site *frame_interpreted_site(struct jvm *jvm, uint64_t fp)
{
    const struct method *method = method_at(jvm, frame_word(jvm, fp, SLOT_METHOD));
    uint64_t bcp;
    if (!method || !memory_word(jvm->vm.memory, frame_slot(jvm, fp, jvm->bcp_slot), &bcp))
        return NULL;
    if (method->is_native)
        return site_of_bytecode(jvm, method, 0);
    /* During a collection, JDK 8 keeps the bci there (frame::gc_prologue). */
    if (bcp < MAX_BYTECODES)
        bcp += method->bytecodes.start;
    return range_contains(method->bytecodes, bcp) ? site_of_bytecode(jvm, method, bcp) : NULL;
}

static enum step lose(struct java_walk *walk, const char *reason)
{
    walk->lost = walk->jvm->vm.effort_left ? reason : "the limit on reading the JVM was reached";
    return STEP_LOST;
}

static void push(struct java_walk *walk, const struct position *position, const struct site *site)
{
    const struct anchor *at = &position->at;
    VEC_PUSH(walk->frames, (struct frame){at->pc, at->sp, at->fp, site, .trust = TRUST_VM});
}

/* Whether a frame can have its saved fp at `link`. */
static bool link_fits(const struct java_walk *walk, const struct position *position, uint64_t link)
{
    return link >= position->floor && link % walk->jvm->vm.word == 0 &&
           range_contains(walk->stack, link);
}

/* Moves to the caller of the frame whose saved fp is at `link`. */
static enum step leave(struct java_walk *walk, struct position *position, uint64_t link)
{
    const struct jvm *jvm = walk->jvm;
    struct anchor *at = &position->at;
    if (!link_fits(walk, position, link))
        return lose(walk, "a Java frame points outside its stack");
    if (!memory_word(jvm->vm.memory, frame_slot(jvm, link, SLOT_RETURN_ADDRESS), &at->pc) ||
        !memory_word(jvm->vm.memory, link, &at->fp))
        return lose(walk, "the rest of the stack is not in the core");
    at->pc &= ~walk->signature_mask;
    position->floor = at->sp = frame_slot(jvm, link, SLOT_CALLER);
    return STEP_ON;
}

static enum step step_interpreted(struct java_walk *walk, struct position *position)
{
    struct jvm *jvm = walk->jvm;
    const uint64_t fp = position->at.fp;
    const struct site *site =
        link_fits(walk, position, fp) ? frame_interpreted_site(jvm, fp) : NULL;
    if (!site)
        return lose(walk, "an interpreted frame names no readable method");
    push(walk, position, site);
    const enum step step = leave(walk, position, fp);
    position->at.sp = frame_word(jvm, fp, SLOT_SENDER_SP);
    position->callee = CALLEE_JAVA;
    return step;
}

static enum step step_fixed_size(struct java_walk *walk, struct position *position,
                                 const struct site *site)
{
    const uint64_t link = frame_slot(walk->jvm, position->at.sp + site->blob->frame_size, -2);
    if (!site->blob->frame_size || !link_fits(walk, position, link))
        return lose(walk, "a compiled frame does not fit its stack");
    push(walk, position, site);
    position->callee = site->kind == SITE_COMPILED ? CALLEE_JAVA : CALLEE_STUB;
    return leave(walk, position, link);
}

/* An entry frame's JavaCallWrapper, or an UpcallStub's FrameData, starts the next run: it keeps the
 * JavaFrameAnchor of the Java frames further down. */
static enum step step_entry(struct java_walk *walk, struct position *position,
                            const struct site *site, uint64_t anchor)
{
    const struct arch *arch = walk->jvm->vm.target->arch;
    const uint64_t fp = position->at.fp;
    if (!link_fits(walk, position, fp) || anchor < position->floor ||
        !range_contains(walk->stack, anchor) ||
        !jvm_read_anchor(walk->jvm, anchor, &walk->anchor) ||
        (walk->anchor.sp && (walk->anchor.sp <= fp || walk->anchor.sp >= walk->stack.end)))
        return lose(walk, "the frame where native code called Java is damaged");
    push(walk, position, site);
    if (leave(walk, position, fp) == STEP_LOST)
        return STEP_LOST;
    walk->entered = true;
    walk->caller = (struct registers){.pc = position->at.pc};
    registers_set(&walk->caller, arch->sp, position->at.sp);
    registers_set(&walk->caller, arch->fp, position->at.fp);
    return STEP_DONE;
}

uint64_t frame_call_stub_anchor(struct jvm *jvm, uint64_t fp)
{
    return vm_at(&jvm->vm, CALL_WRAPPER_ANCHOR, frame_word(jvm, fp, jvm->abi->call_wrapper_slot));
}

static uint64_t call_stub_anchor(struct java_walk *walk, const struct position *position)
{
    const uint64_t fp = position->at.fp;
    return link_fits(walk, position, fp) ? frame_call_stub_anchor(walk->jvm, fp) : 0;
}

static uint64_t upcall_anchor(struct vm *vm, const struct blob *blob, uint64_t sp)
{
    if (vm_has(vm, UPCALL_DATA_OFFSET))
        return sp + (uint32_t)vm_get(vm, UPCALL_DATA_OFFSET, blob->address);
    /* _frame_data_offset is the last member of UpcallStub (code/codeBlob.hpp). */
    const uint64_t header_end = blob->address + vm_get(vm, BLOB_HEADER_SIZE, blob->address);
    return sp + memory_uint_or_zero(vm->memory, header_end - vm->word, 4);
}

static bool returns_to_continuation_run(struct java_walk *walk, uint64_t link)
{
    struct jvm *jvm = walk->jvm;
    const uint64_t pc = frame_word(jvm, link, SLOT_RETURN_ADDRESS) & ~walk->signature_mask;
    const uint64_t fp = frame_word(jvm, link, SLOT_LINK);
    const struct site *site = frame_site(jvm, pc, frame_slot(jvm, link, SLOT_CALLER));
    if (site && site->kind == SITE_INTERPRETER)
        site = fp > link && fp < walk->stack.end ? frame_interpreted_site(jvm, fp) : NULL;
    return site && strcmp(site->calls[0].frame.function, "jdk.internal.vm.Continuation.run") == 0;
}

/* A thawed frame does not say where its ContinuationEntry is. Only its stack arguments and that
 * entry lie between it and the return address into Continuation.run. */
static enum step step_continuation(struct java_walk *walk, struct position *position,
                                   bool after_frozen)
{
    const uint64_t pair = 2 * walk->jvm->vm.word;
    uint64_t link = align_up(MAX(position->at.sp, position->floor), pair);
    for (size_t i = 0; !returns_to_continuation_run(walk, link); i++, link += pair)
        if (i == MAX_STACK_ARGUMENTS || !link_fits(walk, position, link))
            return lose(walk, "the entry of a virtual thread cannot be found");
    push(walk, position, site_of_stub(walk->jvm, SITE_CONTINUATION, CONTINUATION_ENTRY, NULL));
    VEC_LAST(walk->frames)->after_frozen = after_frozen;
    position->callee = CALLEE_JAVA;
    return leave(walk, position, link);
}

static enum step step_stub(struct java_walk *walk, struct position *position,
                           const struct site *site)
{
    const struct blob *blob = site->blob;
    if (blob->kind == BLOB_UPCALL)
        return step_entry(walk, position, site,
                          upcall_anchor(&walk->jvm->vm, blob, position->at.sp));
    /* A thawed frame whose callers are still frozen returns to cont_returnBarrier. */
    if (!blob->frame_size && position->callee == CALLEE_JAVA &&
        starts_with(blob->name, "StubRoutines"))
        return step_continuation(walk, position, true);
    if (position->callee == CALLEE_JAVA)
        return lose(walk, "a Java frame returns into a stub that never calls Java");
    return step_fixed_size(walk, position, site);
}

static enum step step(struct java_walk *walk, struct position *position)
{
    const struct anchor *at = &position->at;
    vm_spend(&walk->jvm->vm, STEP_EFFORT);
    if (walk->jvm->vm.doubts[LAYOUT_FRAMES])
        return lose(walk, "this JVM's frames are in an unknown form");
    if (!range_contains(walk->stack, at->sp))
        return lose(walk, "a Java frame points outside its stack");
    if (range_contains(walk->jvm->code.interpreter, at->pc))
        return step_interpreted(walk, position);
    const struct site *site = frame_site(walk->jvm, at->pc, at->sp);
    if (!site)
        return lose(walk, "a Java frame returns to no readable generated code");
    switch (site->kind) {
    case SITE_ENTRY:
        return step_entry(walk, position, site, call_stub_anchor(walk, position));
    case SITE_CONTINUATION:
        return step_continuation(walk, position, false);
    case SITE_COMPILED:
        /* A call to a stub that cannot reach a safepoint, as monitorexit, needs no PcDesc. */
        if (site->is_exact || position->callee == CALLEE_STUB)
            return step_fixed_size(walk, position, site);
        return lose(walk, "the JVM has no record of a call in a compiled frame");
    default:
        return step_stub(walk, position, site);
    }
}

static bool walk_on(struct java_walk *walk, struct position *position, enum step result)
{
    while (result == STEP_ON && walk->frames->count < MAX_FRAMES_PER_THREAD)
        result = step(walk, position);
    return result == STEP_DONE;
}

bool java_walk_from_call(struct java_walk *walk, struct anchor start, bool callee_is_java)
{
    struct position position = {start, walk->stack.start,
                                callee_is_java ? CALLEE_JAVA : CALLEE_NATIVE};
    position.at.pc &= ~walk->signature_mask;
    return walk_on(walk, &position, STEP_ON);
}

bool java_walk_from_transit(struct java_walk *walk, uint64_t pc, uint64_t sp)
{
    const size_t before = walk->frames->count;
    struct position position = {{pc, sp, 0}, walk->stack.start, CALLEE_STUB};
    if (walk_on(walk, &position, step_continuation(walk, &position, true)))
        return true;
    walk->frames->count = before;
    return false;
}

/* The layout of class frame (runtime/frame.hpp, cpu/<cpu>/frame_<cpu>.hpp), which is not exported:
 * _sp, _pc, _cb, a 32-bit _deopt_state, then _fp and _unextended_sp. With virtual threads came
 * _oop_map and the one byte of _on_heap, both before _fp. */
static struct anchor read_saved_frame(struct jvm *jvm, uint64_t frame)
{
    const uint64_t word = jvm->vm.word;
    const uint64_t shared = vm_has(&jvm->vm, THREAD_VTHREAD) ? 4 * word + 5 : 3 * word + 4;
    const uint64_t fp_at = frame + align_up(shared, word);
    return (struct anchor){.pc = frame_word(jvm, frame, 1),
                           .sp = frame_word(jvm, fp_at, 1),
                           .fp = frame_word(jvm, fp_at, 0)};
}

bool java_walk_deoptimizing(struct java_walk *walk)
{
    struct jvm *jvm = walk->jvm;
    struct vm *vm = &jvm->vm;
    const uint64_t array = vm_get(vm, THREAD_VFRAME_ARRAY, walk->vm_thread);
    const uint64_t count = vm_get(vm, VFRAME_ARRAY_COUNT, array);
    if (!count || count > MAX_VFRAMES)
        return false;
    const size_t before = walk->frames->count;
    /* _elements[1] is the last member of vframeArray (runtime/vframeArray.hpp). */
    const uint64_t size = vm_value(vm, VFRAME_ELEMENT_SIZE);
    uint64_t element = array + vm_value(vm, VFRAME_ARRAY_SIZE) - size;
    for (uint64_t i = 0; i < count; i++, element += size) {
        const struct method *method = method_at(jvm, vm_get(vm, VFRAME_ELEMENT_METHOD, element));
        if (!method)
            break;
        const int64_t bci = (int64_t)vm_get(vm, VFRAME_ELEMENT_BCI, element);
        const uint64_t bcp = method->bytecodes.start + (uint64_t)MAX(bci, 0);
        VEC_PUSH(walk->frames, (struct frame){.site = site_of_bytecode(jvm, method, bcp),
                                              .trust = TRUST_VM,
                                              .between_calls = true});
    }
    if (walk->frames->count == before + count &&
        java_walk_from_call(walk, read_saved_frame(jvm, vm_at(vm, VFRAME_ARRAY_CALLER, array)),
                            true))
        return true;
    walk->frames->count = before;
    return false;
}

static struct activation find_activation(struct jvm *jvm, uint64_t vm_thread,
                                         const struct frame *frame, const struct frame *callee,
                                         const struct site_call *call)
{
    const struct site *site = frame->site;
    const bool is_extended = callee && callee->site && callee->site->kind == SITE_BYTECODE;
    const uint64_t lowest = is_extended ? frame_slot(jvm, callee->fp, SLOT_CALLER) : frame->sp;
    struct activation activation = {.method = call->method,
                                    .sp = frame->sp,
                                    .fp = frame->fp,
                                    .home = {frame->chunk, vm_thread, lowest}};
    if (frame->between_calls)
        return activation;
    if (site->kind == SITE_BYTECODE) {
        activation.monitor_top_slot = frame_slot(jvm, frame->fp, jvm->bcp_slot - 1);
    } else if (site->is_exact) {
        activation.nmethod = site->blob->address;
        activation.oops = site->blob->oops;
        activation.monitors = call->monitors;
        activation.objects = site->objects;
        if (callee && callee->site && callee->site->kind == SITE_STUB && callee->site->blob &&
            !callee->between_calls) {
            activation.callee_blob = callee->site->blob->address;
            activation.callee_sp = callee->sp;
        }
    }
    return activation;
}

static bool call_may_lock(const struct frame *frame, const struct site_call *call)
{
    return !frame->between_calls &&
           (frame->site->kind == SITE_BYTECODE ||
            (frame->site->is_exact && (call->monitors || call->frame.mode == MODE_NATIVE)));
}

bool frame_may_lock(const struct frame *frame)
{
    for (size_t i = 0; i < frame->site->count; i++)
        if (call_may_lock(frame, &frame->site->calls[i]))
            return true;
    return false;
}

void frame_describe(struct jvm *jvm, uint64_t vm_thread, const struct frame *frame,
                    const struct frame *callee, frame_list *out)
{
    vm_spend(&jvm->vm, frame->site->count);
    for (size_t i = 0; i < frame->site->count; i++) {
        const struct site_call *call = &frame->site->calls[i];
        VEC_PUSH(out, call->frame);
        struct source_frame *added = VEC_LAST(out);
        added->pc = frame->pc;
        const bool may_lock = call_may_lock(frame, call);
        if (!call->method || !(may_lock || jvm->locals))
            continue;
        const struct activation activation = find_activation(jvm, vm_thread, frame, callee, call);
        if (may_lock)
            monitors_of_frame(jvm, &activation, added);
        if (jvm->locals)
            locals_of_call(jvm, &activation, frame, callee, call, added);
    }
}
