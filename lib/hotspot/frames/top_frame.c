/* The top frame of generated code that was stopped anywhere, or that made a leaf call. With no
 * JavaFrameAnchor, the frame may be half built, half gone, or never exist. The code is followed
 * forward to an exit where HotSpot's conventions fix the stack, and each exit suggests a "reading":
 * a top frame and its caller. The first reading from which the whole run checks out is taken. */
#include "hotspot/frames/frame.h"

#include "instructions/lookahead.h"

enum {
    MAX_NESTED_STUBS = 4,
    LOOKAHEAD_EFFORT = 4096,
    MAX_STACK_WORDS = 1 << 22,
    MAX_READINGS = 64, /* Each can walk the whole stack. */
};

struct search {
    struct java_walk *walk;
    struct jvm *jvm;
    const struct arch *arch;
    size_t *readings; /* How many have been tried, at all depths. */
    unsigned depth;   /* Of stubs that were called by stubs. */

    const struct registers *start;
    bool interrupted;
    const struct blob *blob;
};

static bool search_from(const struct search *outer, const struct registers *start,
                        bool interrupted);

static uint64_t sp_of(const struct search *search, const struct registers *registers)
{
    return registers->values[search->arch->sp];
}

static uint64_t fp_of(const struct search *search, const struct registers *registers)
{
    return registers->values[search->arch->fp];
}

static bool is_native_code(const struct search *search, uint64_t pc)
{
    return !code_cache_contains(&search->jvm->code, pc) &&
           target_module_at(search->jvm->vm.target, pc - 1);
}

/* `returned` says that the code provably returns there; other callers are conjectures, which must
 * stand at a call that has a PcDesc. */
static bool walk_caller(const struct search *search, const struct registers *caller, bool returned)
{
    struct java_walk *walk = search->walk;
    const size_t before = walk->frames->count;
    if (is_native_code(search, caller->pc)) {
        walk->caller = *caller;
        walk->entered = false;
        return returned && search->blob->kind != BLOB_NMETHOD &&
               search->blob->kind != BLOB_INTERPRETER && sp_of(search, caller);
    }
    /* The interpreter also calls out of code that has no frame yet. */
    if (range_contains(search->jvm->code.interpreter, caller->pc))
        return search_from(search, caller, false);
    const struct anchor at = {caller->pc, sp_of(search, caller), fp_of(search, caller)};
    const struct site *site = site_of_return(search->jvm, at.pc);
    /* A RuntimeStub's frame size holds only at the calls that set an anchor. */
    const bool in_stub = site && site->kind == SITE_STUB && site->blob->frame_size;
    if (!in_stub && java_walk_from_call(walk, at, true))
        return true;
    walk->frames->count = before;
    return returned && search_from(search, caller, false);
}

static void push_top(const struct search *search, struct frame top)
{
    top.pc = search->start->pc;
    top.sp = sp_of(search, search->start);
    top.trust = TRUST_VM;
    VEC_PUSH(search->walk->frames, top);
}

/* One reading: the top frame is `top`, and its caller is at `caller`. */
static bool try_reading(const struct search *search, struct frame top, struct registers caller,
                        bool returned)
{
    frame_stack *frames = search->walk->frames;
    caller.pc &= ~search->walk->signature_mask;
    if (!top.site || !caller.pc || ++*search->readings > MAX_READINGS)
        return false;
    const size_t before = frames->count;
    push_top(search, top);
    if (walk_caller(search, &caller, returned))
        return true;
    frames->count = before;
    return false;
}

static struct frame own_frame(const struct search *search, bool in_body)
{
    const uint64_t pc = search->start->pc;
    const struct site *site = search->interrupted || search->blob->kind != BLOB_NMETHOD
                                  ? site_of_instruction(search->jvm, search->blob, pc, in_body)
                                  : site_of_return(search->jvm, pc);
    return (struct frame){.site = site, .between_calls = true};
}

static bool load(const struct search *search, const struct lookahead_exit *exit, uint64_t fp,
                 int slot, uint64_t *out)
{
    const uint64_t address = frame_slot(search->jvm, fp, slot);
    *out = 0;
    if (exit)
        return lookahead_load(exit, address, out);
    return range_contains(search->walk->stack, address) &&
           memory_word(search->jvm->vm.memory, address, out);
}

/* The caller of a frame whose saved fp is at `link`: at the exit, or now if that is NULL. */
static struct registers caller_at(const struct search *search, const struct lookahead_exit *exit,
                                  uint64_t link)
{
    struct registers caller = {0};
    uint64_t fp;
    load(search, exit, link, SLOT_RETURN_ADDRESS, &caller.pc);
    if (load(search, exit, link, SLOT_LINK, &fp))
        registers_set(&caller, search->arch->fp, fp);
    registers_set(&caller, search->arch->sp, frame_slot(search->jvm, link, SLOT_CALLER));
    return caller;
}

/* The frame has its stated size at the exit, or now if that is NULL. */
static bool try_whole_frame(const struct search *search, const struct lookahead_exit *exit,
                            struct frame top)
{
    const uint64_t sp = sp_of(search, exit ? &exit->registers : search->start);
    const uint64_t link = frame_slot(search->jvm, sp + search->blob->frame_size, -2);
    /* The SafepointBlob moves its return address past the poll. */
    return sp && search->blob->frame_size &&
           try_reading(search, top, caller_at(search, exit, link),
                       search->blob->kind == BLOB_SAFEPOINT);
}

static bool try_return(const struct search *search, const struct lookahead_exit *exit, uint64_t pc,
                       struct frame top, bool returned)
{
    struct registers caller = exit->registers;
    caller.pc = pc;
    return try_reading(search, top, caller, returned);
}

/* The code jumps on to another method or stub, which will return to our caller. */
static bool try_tail_call(const struct search *search, const struct lookahead_exit *exit,
                          struct frame top)
{
    const struct arch *arch = search->arch;
    struct registers caller = exit->registers;
    if (arch->has_link_register) {
        caller.pc = caller.values[arch->link_register];
    } else if (load(search, exit, sp_of(search, &caller), 0, &caller.pc)) {
        caller.values[arch->sp] += arch->word_size;
    }
    /* A c2i adapter and a method entry pass the sender's sp in a register. */
    const enum blob_kind kind = search->blob->kind;
    const bool may_interpret =
        (kind == BLOB_ADAPTER || kind == BLOB_INTERPRETER) &&
        (!exit->target || range_contains(search->jvm->code.interpreter, exit->target));
    if (may_interpret && search->jvm->sender_sp_register != NO_REGISTER) {
        struct registers sender = caller;
        sender.values[arch->sp] = caller.values[search->jvm->sender_sp_register];
        if (range_contains(search->walk->stack, sp_of(search, &sender)) &&
            try_reading(search, top, sender, false))
            return true;
    }
    return try_reading(search, top, caller, false);
}

/* The code jumps to our caller's exception handler, with the pc of the call that threw in a
 * register. The ExceptionBlob keeps that in JavaThread::_exception_pc for a while. */
static bool try_throw(const struct search *search, const struct lookahead_exit *exit,
                      struct frame top)
{
    uint64_t pc = exit->registers.values[search->jvm->abi->exception_pc_register];
    if (!pc && search->blob->kind == BLOB_EXCEPTION)
        pc = vm_get(&search->jvm->vm, THREAD_EXCEPTION_PC, search->walk->vm_thread);
    return exit->by_register && try_return(search, exit, pc, top, false);
}

static bool accept_in_stub(void *context, const struct lookahead_exit *exit)
{
    const struct search *search = context;
    const struct frame top = own_frame(search, false);
    if (exit->flow == FLOW_CALL)
        return try_whole_frame(search, exit, top);
    if (exit->flow == FLOW_RETURN) {
        uint64_t pc = exit->target;
        if (!pc && search->blob->kind == BLOB_SAFEPOINT)
            pc = vm_get(&search->jvm->vm, THREAD_POLL_PC, search->walk->vm_thread);
        return try_return(search, exit, pc, top, true);
    }
    /* The interpreter returns by a jump too, but leaves a throw's pc in a register. */
    if (exit->by_register && exit->target && search->blob->kind == BLOB_INTERPRETER &&
        try_return(search, exit, exit->target, top, false))
        return true;
    const struct blob *target = code_cache_blob(&search->jvm->code, exit->target);
    /* Runtime1's stubs leave their frame standing when they jump to its forward_exception. */
    if (target && target->name && target->frame_size && strstr(target->name, "forward_exception"))
        return try_whole_frame(search, exit, top);
    /* A jump into the middle of a method goes to its exception handler. */
    if (target && target->kind == BLOB_NMETHOD && target->frame_size && exit->by_register &&
        exit->target > target->body && try_return(search, exit, exit->target, top, true))
        return true;
    if (search->blob->kind != BLOB_ADAPTER && try_throw(search, exit, top))
        return true;
    return try_tail_call(search, exit, top);
}

/* The frame at `sp` has been returned to, and runs its nmethod's deopt handler. */
static bool try_deoptimized_frame(const struct search *search, const struct lookahead_exit *exit,
                                  uint64_t sp)
{
    const struct blob *blob = search->blob;
    const struct frame top = {.site = frame_site(search->jvm, blob->deopt_handlers[0], sp),
                              .between_calls = true};
    const uint64_t link = frame_slot(search->jvm, sp + blob->frame_size, -2);
    return try_reading(search, top, caller_at(search, exit, link), false);
}

static bool jumps_to(struct jvm *jvm, const struct lookahead_exit *exit, enum blob_kind kind)
{
    const struct blob *target =
        exit->flow == FLOW_JUMP ? code_cache_blob(&jvm->code, exit->target) : NULL;
    return target && target->kind == kind;
}

/* Whether the frame has its stated size at this exit from an nmethod. */
static bool is_frame_exit(struct jvm *jvm, const struct lookahead_exit *exit)
{
    if (exit->flow == FLOW_CALL) {
        const struct site *site = site_of_return(jvm, exit->registers.pc);
        return site && site->is_exact && site->calls[0].frame.mode != MODE_NATIVE;
    }
    return jumps_to(jvm, exit, BLOB_EXCEPTION);
}

static bool accept_in_nmethod(void *context, const struct lookahead_exit *exit)
{
    const struct search *search = context;
    const struct blob *blob = search->blob;
    const uint64_t now = sp_of(search, search->start), then = sp_of(search, &exit->registers);
    if (is_frame_exit(search->jvm, exit))
        return try_whole_frame(search, exit, own_frame(search, now <= then));
    /* The deopt handler has made its own address look like a return address. */
    if (jumps_to(search->jvm, exit, BLOB_DEOPTIMIZATION))
        return try_deoptimized_frame(
            search, exit, search->arch->has_link_register ? then : then + search->arch->word_size);
    /* Any other jump to an unknown place is through a table, within the method. */
    const bool forwards = search->start->pc >= blob->stubs && exit->flow == FLOW_JUMP;
    if (exit->flow == FLOW_CALL ||
        (exit->flow == FLOW_JUMP && !exit->target && blob->frame_size && !forwards))
        return false;
    /* A trampoline or a to-interpreter stub, in the nmethod's stub section. The nmethod itself has
     * called it, and it only jumps on to the callee. */
    if (forwards) {
        const struct site *site =
            site_of_stub(search->jvm, SITE_STUB, "call forwarding stub", NULL);
        return try_tail_call(search, exit, (struct frame){.site = site, .between_calls = true});
    }
    const bool in_body = now + blob->frame_size <= then + search->arch->word_size;
    const struct frame top = own_frame(search, in_body);
    return exit->flow == FLOW_RETURN ? try_return(search, exit, exit->target, top, false)
                                     : try_tail_call(search, exit, top);
}

/* The interpreted frame that runs is the one whose last_sp is null: it calls no Java method. */
static bool try_running_frame(const struct search *search, const struct lookahead_exit *exit)
{
    struct jvm *jvm = search->jvm;
    const uint64_t fp = fp_of(search, exit ? &exit->registers : search->start);
    uint64_t last_sp, method_address, bcp, sender_sp;
    load(search, exit, fp, SLOT_LAST_SP, &last_sp);
    if (last_sp || fp < sp_of(search, exit ? &exit->registers : search->start) ||
        !load(search, exit, fp, SLOT_METHOD, &method_address) ||
        !load(search, exit, fp, SLOT_SENDER_SP, &sender_sp))
        return false;
    const struct method *method = method_at(jvm, method_address);
    if (!method)
        return false;
    struct frame top = {.fp = fp};
    /* Between calls, the bcp is in a register. The saved one is that of an earlier call, so without
     * the register the line is unknown. */
    if (exit)
        load(search, exit, fp, jvm->bcp_slot, &bcp);
    else
        bcp = search->start->values[jvm->abi->bcp_register];
    top.site = site_of_bytecode(jvm, method, bcp);
    top.between_calls = exit && lookahead_writes(exit, frame_slot(jvm, fp, jvm->bcp_slot - 1));
    struct registers caller = caller_at(search, exit, fp);
    frame_stack *frames = search->walk->frames;
    const size_t before = frames->count;
    push_top(search, top);
    if (++*search->readings <= MAX_READINGS &&
        java_walk_from_call(search->walk,
                            (struct anchor){caller.pc, sender_sp, fp_of(search, &caller)}, true))
        return true;
    frames->count = before;
    return false;
}

static bool accept_in_interpreter(void *context, const struct lookahead_exit *exit)
{
    return try_running_frame(context, exit) || accept_in_stub(context, exit);
}

static bool look_ahead(const struct search *search,
                       bool (*accept)(void *, const struct lookahead_exit *))
{
    const struct lookahead lookahead = {
        .arch = search->arch,
        .memory = search->jvm->vm.memory,
        .code = search->blob->code,
        .stack = search->walk->stack,
        .signature_mask = search->walk->signature_mask,
        .accept = accept,
        .context = (void *)search,
    };
    vm_spend(&search->jvm->vm, LOOKAHEAD_EFFORT);
    return lookahead_search(&lookahead, search->start);
}

static bool search_interpreter(const struct search *search)
{
    const struct codelet *codelet = code_cache_codelet(&search->jvm->code, search->start->pc);
    return (codelet && !codelet->is_method_entry && try_running_frame(search, NULL)) ||
           look_ahead(search, accept_in_interpreter);
}

static bool search_nmethod(const struct search *search)
{
    const uint64_t pc = search->start->pc;
    const struct site *site = site_of_return(search->jvm, pc);
    if (site && site->kind == SITE_DEOPT_HANDLER)
        return try_deoptimized_frame(search, NULL, sp_of(search, search->start));
    /* An endless loop has no exit. */
    return look_ahead(search, accept_in_nmethod) ||
           (pc >= search->blob->body && try_whole_frame(search, NULL, own_frame(search, true)));
}

static bool search_from(const struct search *outer, const struct registers *start, bool interrupted)
{
    struct search search = *outer;
    search.start = start;
    search.interrupted = interrupted;
    search.blob = code_cache_blob(&search.jvm->code, start->pc);
    if (!search.blob || ++search.depth > MAX_NESTED_STUBS)
        return false;
    switch (search.blob->kind) {
    case BLOB_INTERPRETER:
        return search_interpreter(&search);
    case BLOB_NMETHOD:
        return search_nmethod(&search);
    default:
        return look_ahead(&search, accept_in_stub);
    }
}

bool java_walk_from_registers(struct java_walk *walk, const struct registers *registers,
                              bool interrupted)
{
    size_t readings = 0;
    const struct search search = {
        .walk = walk, .jvm = walk->jvm, .arch = walk->jvm->vm.target->arch, .readings = &readings};
    return search_from(&search, registers, interrupted);
}

static bool accept_frame_exit(void *context, const struct lookahead_exit *exit)
{
    const struct search *search = context;
    return search->blob->kind == BLOB_NMETHOD &&
           (is_frame_exit(search->jvm, exit) || exit->flow == FLOW_RETURN);
}

void java_read_ahead_code(struct java_walk *walk, uint64_t pc)
{
    struct jvm *jvm = walk->jvm;
    if (addrmap_find(&jvm->read_ahead_pcs, pc))
        return;
    addrmap_add(&jvm->read_ahead_pcs, pc, 0);
    const struct search search = {.walk = walk,
                                  .jvm = jvm,
                                  .arch = jvm->vm.target->arch,
                                  .start = &(struct registers){.pc = pc},
                                  .blob = code_cache_blob(&jvm->code, pc)};
    if (!search.blob)
        return;
    site_of_return(jvm, pc);
    site_of_instruction(jvm, search.blob, pc, true);
    look_ahead(&search, accept_frame_exit);
}

static void read_ahead_frame(struct java_walk *walk, struct frame frame, frame_list *scratch)
{
    scratch->count = 0;
    if (frame.site && (frame.site->is_exact || frame.site->kind == SITE_BYTECODE))
        frame_describe(walk->jvm, walk->vm_thread, &frame, NULL, scratch);
}

/* Takes `pc`, which is stored just above `link`, for a return address, and `link` for the fp of an
 * interpreted frame if it has a sender_sp. */
static void read_ahead_link(struct java_walk *walk, uint64_t link, uint64_t pc, frame_list *scratch)
{
    struct jvm *jvm = walk->jvm;
    struct frame caller = {
        .pc = pc, .sp = frame_slot(jvm, link, SLOT_CALLER), .fp = frame_word(jvm, link, SLOT_LINK)};
    caller.site = frame_site(jvm, pc, caller.sp);
    read_ahead_frame(walk, caller, scratch);
    java_read_ahead_code(walk, pc);
    caller.sp = frame_word(jvm, link, SLOT_SENDER_SP);
    if (!range_contains(walk->stack, caller.sp))
        return;
    caller.site = frame_site(jvm, pc, caller.sp);
    read_ahead_frame(walk, caller, scratch);
    const struct site *site = frame_interpreted_site(jvm, link);
    read_ahead_frame(walk, (struct frame){.sp = link, .fp = link, .site = site}, scratch);
    /* The bcp of the running frame is in a register, so any line can be needed. */
    const struct method *method = site ? method_at(jvm, site->calls[0].method) : NULL;
    if (method && !frame_word(jvm, link, SLOT_LAST_SP))
        method_line(jvm, method, UINT32_MAX);
}

void java_read_ahead_stack(struct java_walk *walk, uint64_t sp, uint64_t end)
{
    struct jvm *jvm = walk->jvm;
    AUTO_VEC frame_list scratch = {0};
    uint64_t slot = align_down(sp, jvm->vm.word), word;
    for (size_t i = 0;
         i < MAX_STACK_WORDS && slot < end && memory_word(jvm->vm.memory, slot, &word);
         i++, slot = frame_slot(jvm, slot, 1)) {
        word &= ~walk->signature_mask;
        if (code_cache_contains(&jvm->code, word))
            read_ahead_link(walk, frame_slot(jvm, slot, -SLOT_RETURN_ADDRESS), word, &scratch);
    }
}
