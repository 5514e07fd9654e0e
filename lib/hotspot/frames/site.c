#include "hotspot/frames/site.h"

enum {
    MAX_INLINE_DEPTH = 256,
    MAX_STRAIGHT_CODE = 2048, /* Bytes that are followed to or from a PcDesc. */
};

static struct site *new_site(struct jvm *jvm, enum site_kind kind, const struct site_call *calls,
                             size_t count)
{
    const size_t size = sizeof(struct site) + count * sizeof *calls;
    struct site *site = arena_alloc(&jvm->arena, size);
    vm_spend(&jvm->vm, size);
    site->kind = kind;
    site->count = count;
    memcpy(site->calls, calls, count * sizeof *calls);
    return site;
}

struct site *site_of_stub(struct jvm *jvm, enum site_kind kind, const char *name,
                          const struct blob *blob)
{
    const struct site_call call = {.frame = {.kind = FRAME_STUB, .function = name}};
    struct site *site = new_site(jvm, kind, &call, 1);
    site->blob = blob;
    return site;
}

static struct site_call call_of(const struct method *method, enum frame_mode mode)
{
    struct site_call call = {.frame = method->frame, .method = method->address};
    call.frame.mode = mode;
    if (method->is_native)
        call.frame.mode = MODE_NATIVE;
    return call;
}

/* The first PcDesc at or above `pc`, or 0. */
static uint64_t find_pc_desc(struct vm *vm, const struct blob *blob, uint64_t pc)
{
    const uint64_t size = vm_value(vm, PC_DESC_SIZE);
    if (!size || blob->pc_descs.end < blob->pc_descs.start)
        return 0;
    const uint64_t count = (blob->pc_descs.end - blob->pc_descs.start) / size;
    uint64_t low = 0, high = count;
    while (low < high) {
        const uint64_t middle = low + (high - low) / 2;
        uint64_t offset;
        if (!vm_read(vm, PC_DESC_PC, blob->pc_descs.start + middle * size, &offset))
            return 0;
        if ((int64_t)offset < (int64_t)(pc - blob->code.start))
            low = middle + 1;
        else
            high = middle;
    }
    return low < count ? blob->pc_descs.start + low * size : 0;
}

/* A PcDesc with its chain of ScopeDescs, innermost first. */
struct scopes {
    uint64_t pc;
    size_t count;
    struct scope {
        const struct method *method;
        uint32_t bci;
        uint64_t monitors, locals;
    } items[MAX_INLINE_DEPTH];
};

/* Reads one ScopeDesc, and replaces `*offset` by its sender's. The order of the members is that of
 * DebugInformationRecorder::describe_scope (code/debugInfoRec.cpp). */
static bool read_scope(struct jvm *jvm, const struct blob *blob, uint64_t *offset,
                       struct scope *out)
{
    struct vm_stream stream = {.vm = &jvm->vm, .position = blob->scopes + *offset};
    *offset = vm_stream_unsigned(&stream);
    const uint64_t index = vm_stream_unsigned(&stream);
    const uint32_t bci_plus_one = vm_stream_unsigned(&stream);
    const uint64_t locals = vm_stream_unsigned(&stream);
    vm_stream_unsigned(&stream); /* Expressions */
    const uint64_t monitors = vm_stream_unsigned(&stream);
    if (stream.failed || !index)
        return false;
    const struct method *method = method_at(
        jvm, memory_word_or_zero(jvm->vm.memory, blob->metadata + (index - 1) * jvm->vm.word));
    /* SynchronizationEntryBCI is -1. */
    *out =
        (struct scope){method, bci_plus_one ? bci_plus_one - 1 : 0,
                       monitors ? blob->scopes + monitors : 0, locals ? blob->scopes + locals : 0};
    return method && bci_plus_one <= method->bytecodes.end - method->bytecodes.start + 1;
}

/* Leaves the chain empty if any of it is unreadable, and for the sentinels that end the array. */
static void read_scopes(struct jvm *jvm, const struct blob *blob, uint64_t pc_desc,
                        struct scopes *out)
{
    out->pc = blob->code.start + vm_get(&jvm->vm, PC_DESC_PC, pc_desc);
    out->count = 0;
    for (uint64_t offset = vm_get(&jvm->vm, PC_DESC_SCOPE, pc_desc); offset; out->count++) {
        if (out->count == MAX_INLINE_DEPTH ||
            !read_scope(jvm, blob, &offset, &out->items[out->count])) {
            out->count = 0;
            return;
        }
    }
}

/* The site of the `count` outermost scopes. */
static struct site *site_of_scopes(struct jvm *jvm, const struct blob *blob,
                                   const struct scopes *scopes, size_t count)
{
    struct site_call calls[MAX_INLINE_DEPTH];
    for (size_t i = 0; i < count; i++) {
        const struct scope *scope = &scopes->items[scopes->count - count + i];
        calls[i] = call_of(scope->method, blob->mode);
        calls[i].frame.line = method_line(jvm, scope->method, scope->bci);
        calls[i].frame.inlined = i + 1 < count;
        calls[i].monitors = scope->monitors;
        calls[i].locals = scope->locals;
        calls[i].bci = scope->bci;
    }
    return new_site(jvm, SITE_COMPILED, calls, count);
}

/* Moves `*pc` past one instruction, on the path that takes no conditional branch. False where that
 * path ends or turns back. */
static bool step_forward(struct jvm *jvm, uint64_t *pc, struct instruction *out)
{
    instruction_read(jvm->vm.target->arch, jvm->vm.memory, *pc, out);
    *pc += out->size;
    if (out->flow != FLOW_JUMP)
        return out->flow != FLOW_STOP && out->flow != FLOW_RETURN;
    if (out->target < *pc)
        return false;
    *pc = out->target;
    return true;
}

static bool runs_into(struct jvm *jvm, uint64_t pc, uint64_t goal)
{
    struct instruction instruction;
    bool goes_on = goal - pc <= MAX_STRAIGHT_CODE;
    while (goes_on && pc < goal)
        goes_on = step_forward(jvm, &pc, &instruction);
    return goes_on && pc == goal;
}

/* The opcodes are those of the JVM Specification, chapter 6: ifeq to goto, ifnull and ifnonnull. */
static bool is_backward_branch(struct jvm *jvm, const struct scope *scope)
{
    uint8_t code[2];
    return memory_read(jvm->vm.memory, scope->method->bytecodes.start + scope->bci, code,
                       sizeof code) &&
           ((code[0] >= 153 && code[0] <= 167) || code[0] == 198 || code[0] == 199) &&
           code[1] & 0x80;
}

/* Whether the PcDesc is the safepoint poll of a loop that holds `pc`. Such a poll is in the scope
 * of the method that loops, so that method has not returned. */
static bool polls_loop_around(struct jvm *jvm, const struct scopes *poll, uint64_t pc)
{
    if (!poll->count || !is_backward_branch(jvm, &poll->items[0]) ||
        instruction_may_follow_call(jvm->vm.target->arch, jvm->vm.memory, poll->pc))
        return false;
    bool goes_on = true;
    for (uint64_t at = poll->pc; goes_on && at - poll->pc < MAX_STRAIGHT_CODE;) {
        struct instruction last;
        goes_on = step_forward(jvm, &at, &last);
        if (last.flow != FLOW_CALL && last.target && last.target <= poll->pc)
            return poll->pc - last.target < MAX_STRAIGHT_CODE &&
                   range_contains((struct range){last.target, at}, pc);
    }
    return false;
}

/* How many scopes, from the outermost, are the same activations at two PcDescs. None are known to
 * be if the bytecode does not advance: the two then lie in different turns of an unrolled loop. */
static size_t count_shared_scopes(const struct scopes *before, const struct scopes *after)
{
    for (size_t shared = 1; shared <= MIN(before->count, after->count); shared++) {
        const struct scope *first = &before->items[before->count - shared];
        const struct scope *second = &after->items[after->count - shared];
        if (first->method != second->method || first->bci > second->bci)
            break;
        if (first->bci < second->bci)
            return shared;
    }
    return 0;
}

/* The scopes that are live at a pc with no PcDesc, between the one at `next` and the one before it;
 * NULL if that is at most the nmethod's own. Nearness alone proves nothing, since the compilers
 * move uncommon traps and slow paths of any scope to the end of the code. */
static struct site *infer_site(struct jvm *jvm, const struct blob *blob, uint64_t pc, uint64_t next)
{
    struct scopes before, after;
    const uint64_t previous =
        next > blob->pc_descs.start ? next - vm_value(&jvm->vm, PC_DESC_SIZE) : 0;
    read_scopes(jvm, blob, previous, &before);
    read_scopes(jvm, blob, next, &after);
    if (polls_loop_around(jvm, &after, pc))
        return site_of_scopes(jvm, blob, &after, after.count);
    if (polls_loop_around(jvm, &before, pc))
        return site_of_scopes(jvm, blob, &before, before.count);
    const size_t shared = count_shared_scopes(&before, &after);
    return shared > 1 && runs_into(jvm, before.pc, pc) && runs_into(jvm, pc, after.pc)
               ? site_of_scopes(jvm, blob, &after, shared)
               : NULL;
}

static struct site *exact_site(struct jvm *jvm, const struct blob *blob, uint64_t pc_desc)
{
    struct scopes scopes;
    read_scopes(jvm, blob, pc_desc, &scopes);
    if (!scopes.count)
        return NULL;
    struct site *site = site_of_scopes(jvm, blob, &scopes, scopes.count);
    const uint64_t objects = vm_get(&jvm->vm, PC_DESC_OBJECTS, pc_desc);
    site->objects = objects ? blob->scopes + objects : 0;
    site->is_exact = true;
    return site;
}

static struct site *whole_method(struct jvm *jvm, const struct blob *blob)
{
    const struct method *method = method_at(jvm, blob->method);
    if (!method)
        return NULL;
    if (strcmp(method->frame.function, CONTINUATION_ENTRY) == 0)
        return site_of_stub(jvm, SITE_CONTINUATION, CONTINUATION_ENTRY, blob);
    const struct site_call call = call_of(method, blob->mode);
    struct site *site = new_site(jvm, SITE_COMPILED, &call, 1);
    site->is_exact = method->is_native;
    return site;
}

/* Uses the first PcDesc at or above `from`, or none if that is 0. */
static const struct site *compiled_site(struct jvm *jvm, const struct blob *blob, uint64_t pc,
                                        uint64_t from)
{
    struct vm *vm = &jvm->vm;
    const struct method *method = method_at(jvm, blob->method);
    const uint64_t pc_desc =
        from && method && !method->is_native ? find_pc_desc(vm, blob, from) : 0;
    struct site *site = NULL;
    if (pc_desc && blob->code.start + vm_get(vm, PC_DESC_PC, pc_desc) == pc)
        site = exact_site(jvm, blob, pc_desc);
    else if (pc_desc)
        site = infer_site(jvm, blob, pc, pc_desc);
    if (!site && !(site = whole_method(jvm, blob)))
        return NULL;
    site->blob = blob;
    if (site->kind == SITE_COMPILED && !site->is_exact) {
        /* The outer scopes stand at their calls. The innermost can be anywhere in between. */
        site->calls[0].frame.line = 0;
        for (size_t i = 0; i < site->count; i++)
            site->calls[i].frame.approximate = true;
    }
    return site;
}

const struct site *site_of_instruction(struct jvm *jvm, const struct blob *blob, uint64_t pc,
                                       bool in_body)
{
    /* A PcDesc describes the code before its pc. */
    if (blob->kind == BLOB_NMETHOD)
        return compiled_site(jvm, blob, pc, in_body ? pc + 1 : 0);
    const struct codelet *codelet = code_cache_codelet(&jvm->code, pc);
    return site_of_stub(jvm, SITE_STUB, codelet ? codelet->name : blob->name, blob);
}

static const struct site *read_return_site(struct jvm *jvm, uint64_t pc)
{
    const struct blob *blob = code_cache_blob(&jvm->code, pc);
    if (!blob)
        return NULL;
    if (pc == jvm->call_stub_return)
        return site_of_stub(jvm, SITE_ENTRY, "StubRoutines::call_stub", blob);
    if (blob->kind != BLOB_NMETHOD)
        return site_of_stub(jvm, blob->kind == BLOB_INTERPRETER ? SITE_INTERPRETER : SITE_STUB,
                            blob->name, blob);
    if (pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1])
        return site_of_stub(jvm, SITE_DEOPT_HANDLER, "deoptimization handler", blob);
    return compiled_site(jvm, blob, pc, pc);
}

const struct site *site_of_return(struct jvm *jvm, uint64_t pc)
{
    if (!code_cache_contains(&jvm->code, pc))
        return NULL;
    const struct site **cached = addrmap_find_often(&jvm->sites, pc);
    if (!cached) {
        cached = addrmap_add(&jvm->sites, pc, sizeof *cached);
        vm_spend(&jvm->vm, sizeof(struct site));
        *cached = read_return_site(jvm, pc);
    }
    return *cached;
}

const struct site *site_of_bytecode(struct jvm *jvm, const struct method *method, uint64_t bcp)
{
    const bool has_line = range_contains(method->bytecodes, bcp);
    /* The top bit keeps these keys apart from return addresses, whatever a core claims. */
    const uint64_t key = (has_line ? bcp : method->address) | UINT64_C(1) << 63;
    const struct site **cached = addrmap_find_often(&jvm->sites, key);
    if (cached && *cached && (*cached)->kind == SITE_BYTECODE)
        return *cached;
    struct site_call call = call_of(method, MODE_INTERPRETED);
    if (has_line) {
        call.bci = (uint32_t)(bcp - method->bytecodes.start);
        call.frame.line = method_line(jvm, method, call.bci);
    }
    call.frame.approximate = !has_line && !method->is_native;
    cached = addrmap_add(&jvm->sites, key, sizeof *cached);
    return *cached = new_site(jvm, SITE_BYTECODE, &call, 1);
}
