#include "hotspot/site.h"

enum { MAX_INLINE_DEPTH = 256 };

#define CONTINUATION_ENTRY "jdk.internal.vm.Continuation.enterSpecial"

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

static struct site *new_stub(struct jvm *jvm, enum site_kind kind, const char *name,
                             const struct blob *blob)
{
    const struct site_call call = {.frame = {.kind = FRAME_STUB, .function = name}};
    struct site *site = new_site(jvm, kind, &call, 1);
    site->blob = blob;
    return site;
}

const struct site *site_of_stub(struct jvm *jvm, const char *name)
{
    return new_stub(jvm, SITE_STUB, name, NULL);
}

const struct site *site_of_continuation(struct jvm *jvm)
{
    return new_stub(jvm, SITE_CONTINUATION, CONTINUATION_ENTRY, NULL);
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
static uint64_t find_record(struct vm *vm, const struct blob *blob, uint64_t pc)
{
    const uint64_t size = vm_value(vm, RECORD_SIZE);
    if (!size || blob->records.end < blob->records.start)
        return 0;
    const uint64_t count = (blob->records.end - blob->records.start) / size;
    uint64_t low = 0, high = count;
    while (low < high) {
        const uint64_t middle = low + (high - low) / 2;
        uint64_t offset;
        if (!vm_read(vm, RECORD_PC, blob->records.start + middle * size, &offset))
            return 0;
        if ((int64_t)offset < (int64_t)(pc - blob->code.start))
            low = middle + 1;
        else
            high = middle;
    }
    return low < count ? blob->records.start + low * size : 0;
}

/* Reads one scope, and replaces `*offset` by its caller's. */
static bool read_scope(struct jvm *jvm, const struct blob *blob, uint64_t *offset,
                       struct site_call *out)
{
    struct vm_stream stream = {.vm = &jvm->vm, .position = blob->scopes + *offset};
    *offset = vm_stream_unsigned(&stream);
    const uint64_t index = vm_stream_unsigned(&stream);
    const uint32_t bci_plus_one = vm_stream_unsigned(&stream);
    vm_stream_unsigned(&stream); /* Locals */
    vm_stream_unsigned(&stream); /* Expressions */
    const uint64_t monitors = vm_stream_unsigned(&stream);
    if (stream.failed || !index)
        return false;
    const struct method *method = method_at(
        jvm, memory_word_or_zero(jvm->vm.memory, blob->metadata + (index - 1) * jvm->vm.word));
    if (!method || bci_plus_one > method->bytecodes.end - method->bytecodes.start + 1)
        return false;
    *out = call_of(method, blob->mode);
    /* Entering a synchronized method is bci -1. */
    out->frame.line = method_line(jvm, method, bci_plus_one ? bci_plus_one - 1 : 0);
    out->frame.inlined = *offset != 0;
    out->monitors = monitors ? blob->scopes + monitors : 0;
    return true;
}

static struct site *read_scopes(struct jvm *jvm, const struct blob *blob, uint64_t record)
{
    struct site_call calls[MAX_INLINE_DEPTH];
    size_t count = 0;
    for (uint64_t offset = vm_get(&jvm->vm, RECORD_SCOPE, record); offset; count++)
        if (count == MAX_INLINE_DEPTH || !read_scope(jvm, blob, &offset, &calls[count]))
            return NULL;
    return count ? new_site(jvm, SITE_COMPILED, calls, count) : NULL;
}

static struct site *whole_method(struct jvm *jvm, const struct blob *blob)
{
    const struct method *method = method_at(jvm, blob->method);
    if (!method)
        return NULL;
    if (strcmp(method->frame.function, CONTINUATION_ENTRY) == 0)
        return new_stub(jvm, SITE_CONTINUATION, CONTINUATION_ENTRY, blob);
    const struct site_call call = call_of(method, blob->mode);
    struct site *site = new_site(jvm, SITE_COMPILED, &call, 1);
    site->is_exact = method->is_native;
    return site;
}

/* Uses the first record at or above `from`, or none if that is 0. */
static const struct site *compiled_site(struct jvm *jvm, const struct blob *blob, uint64_t pc,
                                        uint64_t from)
{
    struct vm *vm = &jvm->vm;
    const struct method *method = method_at(jvm, blob->method);
    const uint64_t record = from && method && !method->is_native ? find_record(vm, blob, from) : 0;
    struct site *site = record ? read_scopes(jvm, blob, record) : NULL;
    if (site) {
        const uint64_t objects = vm_get(vm, RECORD_OBJECTS, record);
        site->objects = objects ? blob->scopes + objects : 0;
        site->is_exact = blob->code.start + vm_get(vm, RECORD_PC, record) == pc;
    } else if (!(site = whole_method(jvm, blob))) {
        return NULL;
    }
    site->blob = blob;
    for (size_t i = 0; i < site->count && site->kind == SITE_COMPILED; i++)
        site->calls[i].frame.approximate = !site->is_exact;
    return site;
}

const struct site *site_of_instruction(struct jvm *jvm, const struct blob *blob, uint64_t pc,
                                       bool in_body)
{
    /* A record describes the code before its pc. */
    if (blob->kind == BLOB_NMETHOD)
        return compiled_site(jvm, blob, pc, in_body ? pc + 1 : 0);
    const struct codelet *codelet = code_cache_codelet(&jvm->code, pc);
    return new_stub(jvm, SITE_STUB, codelet ? codelet->name : blob->name, blob);
}

static const struct site *read_return_site(struct jvm *jvm, uint64_t pc)
{
    const struct blob *blob = code_cache_blob(&jvm->code, pc);
    if (!blob)
        return NULL;
    if (pc == jvm->call_stub_return)
        return new_stub(jvm, SITE_ENTRY, "StubRoutines::call_stub", blob);
    if (blob->kind != BLOB_NMETHOD)
        return new_stub(jvm, blob->kind == BLOB_INTERPRETER ? SITE_INTERPRETER : SITE_STUB,
                        blob->name, blob);
    if (pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1])
        return new_stub(jvm, SITE_DEOPT_HANDLER, "deoptimization handler", blob);
    return compiled_site(jvm, blob, pc, pc);
}

const struct site *site_of_return(struct jvm *jvm, uint64_t pc)
{
    if (!code_cache_contains(&jvm->code, pc))
        return NULL;
    const struct site **cached = addrmap_find(&jvm->sites, pc);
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
    const struct site **cached = addrmap_find(&jvm->sites, key);
    if (cached && *cached && (*cached)->kind == SITE_BYTECODE)
        return *cached;
    struct site_call call = call_of(method, MODE_INTERPRETED);
    if (has_line)
        call.frame.line = method_line(jvm, method, (uint32_t)(bcp - method->bytecodes.start));
    call.frame.approximate = !has_line && !method->is_native;
    cached = addrmap_add(&jvm->sites, key, sizeof *cached);
    return *cached = new_site(jvm, SITE_BYTECODE, &call, 1);
}
