#include "hotspot/vm/code_cache.h"

enum {
    FREE_SEGMENT = 0xff, /* CodeHeap::free_sentinel */
    MAX_MAP_HOPS = 1 << 16,
    MAX_CODELETS = 2048,
    MAX_FRAME_WORDS = 1 << 20,
    MAX_BLOB_NAME = 256,
    USUAL_LAST_C1_LEVEL = 3, /* CompLevel_full_profile (compiler/compilerDefinitions.hpp) */
};

static void add_heap(struct code_cache *cache, uint64_t heap)
{
    struct vm *vm = cache->vm;
    const uint64_t memory = vm_at(vm, CODE_HEAP_MEMORY, heap);
    const struct code_heap found = {
        .memory = {vm_get(vm, CODE_SPACE_LOW, memory), vm_get(vm, CODE_SPACE_HIGH, memory)},
        .map = vm_get(vm, CODE_SPACE_LOW, vm_at(vm, CODE_HEAP_MAP, heap)),
        .shift = vm_get(vm, CODE_HEAP_SHIFT, heap) & 63,
    };
    if (found.memory.start && found.map)
        cache->heaps[cache->heap_count++] = found;
}

void code_cache_init(struct code_cache *cache, struct vm *vm)
{
    *cache = (struct code_cache){.vm = vm};
    if (vm_has(vm, CODE_HEAP)) {
        add_heap(cache, vm_get(vm, CODE_HEAP, 0));
    } else {
        const uint64_t array = vm_get(vm, CODE_HEAPS, 0);
        const uint64_t items = vm_get(vm, CODE_HEAPS_ITEMS, array);
        const uint64_t count = vm_get(vm, CODE_HEAPS_LENGTH, array);
        for (uint64_t i = 0; i < MIN(count, MAX_CODE_HEAPS); i++)
            add_heap(cache, memory_word_or_zero(vm->memory, items + i * vm->word));
    }
    const uint64_t queue = vm_get(vm, INTERPRETER_CODE, 0);
    const uint64_t start = vm_get(vm, INTERPRETER_START, queue);
    cache->interpreter = (struct range){start, start + vm_get(vm, INTERPRETER_LENGTH, queue)};
}

void code_cache_deinit(struct code_cache *cache)
{
    VEC_FREE(&cache->codelets);
    addrmap_free(&cache->blobs);
}

static const struct code_heap *heap_of(const struct code_cache *cache, uint64_t pc)
{
    for (size_t i = 0; i < cache->heap_count; i++)
        if (range_contains(cache->heaps[i].memory, pc))
            return &cache->heaps[i];
    return NULL;
}

bool code_cache_contains(const struct code_cache *cache, uint64_t pc)
{
    return heap_of(cache, pc) != NULL;
}

/* Each byte of the segment map says how far to go back towards the start of its HeapBlock
 * (CodeHeap::find_block_for in memory/heap.cpp). */
static uint64_t find_block(const struct code_cache *cache, uint64_t pc)
{
    const struct code_heap *heap = heap_of(cache, pc);
    if (!heap)
        return 0;
    uint64_t segment = (pc - heap->memory.start) >> heap->shift;
    for (size_t hops = 0; hops < MAX_MAP_HOPS; hops++) {
        uint64_t back;
        if (!memory_uint(cache->vm->memory, heap->map + segment, 1, &back) ||
            back == FREE_SEGMENT || back > segment)
            break;
        if (back == 0)
            return heap->memory.start + (segment << heap->shift);
        segment -= back;
    }
    return 0;
}

static const char *read_name(struct vm *vm, uint64_t address, const char *prefix)
{
    char name[MAX_BLOB_NAME];
    if (!address || !memory_string(vm->memory, address, name, sizeof name))
        return NULL;
    return arena_printf(vm->names, "%s%s", prefix, name);
}

/* Tells a RuntimeBlob by CodeBlob::_kind. Older JDKs do not export that, and small cores from 0.1
 * do not hold it; in those, the name serves. */
static void classify_runtime_blob(struct vm *vm, struct blob *blob)
{
    static const struct {
        enum blob_kind kind;
        enum vm_item constant;
        const char *name;
    } KINDS[] = {
        {BLOB_ADAPTER, BLOB_KIND_ADAPTER, "I2C/C2I adapters"},
        {BLOB_ADAPTER, BLOB_KIND_MH_ADAPTER, "MethodHandles adapters"},
        {BLOB_UPCALL, BLOB_KIND_UPCALL, "upcall_stub"},
        {BLOB_SAFEPOINT, BLOB_KIND_SAFEPOINT, "SafepointBlob"},
        {BLOB_EXCEPTION, BLOB_KIND_EXCEPTION, "ExceptionBlob"},
        {BLOB_DEOPTIMIZATION, BLOB_KIND_DEOPTIMIZATION, "DeoptimizationBlob"},
    };
    uint64_t kind;
    const bool has_kind = vm_has(vm, BLOB_KIND) && vm_read(vm, BLOB_KIND, blob->address, &kind);
    /* The continuation stubs are a BufferBlob like all other StubRoutines. */
    blob->kind = starts_with(blob->name, "StubRoutines (continuation") ? BLOB_THAW : BLOB_OTHER;
    for (size_t i = 0; i < ARRAY_SIZE(KINDS); i++) {
        if (has_kind && vm_has(vm, KINDS[i].constant)
                ? (uint8_t)kind != vm_value(vm, KINDS[i].constant)
                : !strstr(blob->name, KINDS[i].name))
            continue;
        blob->kind = KINDS[i].kind;
        /* An adapter from the AOT cache is named by its arguments alone, such as "I". */
        if (blob->kind == BLOB_ADAPTER)
            blob->name = KINDS[i].name;
    }
}

static uint64_t address_or_offset(struct vm *vm, uint64_t blob, enum vm_item address,
                                  enum vm_item offset, uint64_t offset_base)
{
    return vm_has(vm, address) ? vm_get(vm, address, blob) : offset_base + vm_get(vm, offset, blob);
}

/* Newer JDKs move an nmethod's tables out of the CodeCache, to _immutable_data and _mutable_data.
 */
static void locate_debug_data(struct vm *vm, struct blob *blob)
{
    const uint64_t at = blob->address;
    const bool is_split = vm_has(vm, NMETHOD_IMMUTABLE_DATA);
    const uint64_t immutable = is_split ? vm_get(vm, NMETHOD_IMMUTABLE_DATA, at) : at;
    blob->pc_descs = (struct range){immutable + vm_get(vm, NMETHOD_PC_DESCS_OFFSET, at),
                                    immutable + vm_get(vm, NMETHOD_PC_DESCS_END, at)};
    blob->scopes =
        address_or_offset(vm, at, NMETHOD_SCOPES_ADDRESS, NMETHOD_SCOPES_OFFSET, immutable);
    blob->oops = at + vm_get(vm, BLOB_DATA_OFFSET, at);
    if (vm_has(vm, NMETHOD_METADATA_OFFSET))
        blob->metadata = (is_split ? blob->oops : at) + vm_get(vm, NMETHOD_METADATA_OFFSET, at);
    else
        blob->metadata = vm_get(vm, BLOB_MUTABLE_DATA, at) + vm_get(vm, BLOB_RELOCATION_SIZE, at);
}

static void read_nmethod(struct vm *vm, struct blob *blob)
{
    const uint64_t at = blob->address;
    blob->kind = BLOB_NMETHOD;
    blob->method = vm_get(vm, NMETHOD_METHOD, at);
    if ((uint8_t)vm_get(vm, NMETHOD_LEVEL, at) <=
        vm_value_or(vm, LAST_C1_LEVEL, USUAL_LAST_C1_LEVEL))
        blob->mode = MODE_C1;
    else
        blob->mode = vm_flag(vm, USES_JVMCI_COMPILER, 1) ? MODE_JVMCI : MODE_C2;
    blob->body = blob->code.start + vm_get(vm, BLOB_FRAME_COMPLETE, at);
    blob->stubs = at + vm_get(vm, NMETHOD_STUBS_OFFSET, at);
    blob->original_pc_offset = vm_get(vm, NMETHOD_ORIGINAL_PC, at);
    blob->deopt_handlers[0] =
        address_or_offset(vm, at, NMETHOD_DEOPT_ADDRESS, NMETHOD_DEOPT_OFFSET, at);
    if (vm_has(vm, NMETHOD_MH_DEOPT_ADDRESS) || vm_has(vm, NMETHOD_MH_DEOPT_OFFSET))
        blob->deopt_handlers[1] =
            address_or_offset(vm, at, NMETHOD_MH_DEOPT_ADDRESS, NMETHOD_MH_DEOPT_OFFSET, at);
    locate_debug_data(vm, blob);
}

/* Leaves the code empty if the block holds no blob. */
static void read_blob(struct code_cache *cache, uint64_t block, struct blob *blob)
{
    struct vm *vm = cache->vm;
    if (!vm_get(vm, CODE_BLOCK_USED, block))
        return;
    const uint64_t at = blob->address = block + vm_value(vm, CODE_BLOCK_SIZE);
    blob->code = (struct range){address_or_offset(vm, at, BLOB_CODE_ADDRESS, BLOB_CODE_OFFSET, at),
                                at + vm_get(vm, BLOB_SIZE, at)};
    const uint64_t frame_words = vm_get(vm, BLOB_FRAME_SIZE, at);
    blob->frame_size = frame_words < MAX_FRAME_WORDS ? frame_words * vm->word : 0;
    if (vm_get(vm, BLOB_HEADER_SIZE, at) == vm_value(vm, NMETHOD_SIZE)) {
        read_nmethod(vm, blob);
        return;
    }
    blob->name = read_name(vm, vm_get(vm, BLOB_NAME, at), "");
    if (!blob->name)
        blob->name = "generated code";
    if (range_contains((struct range){at, blob->code.end}, cache->interpreter.start))
        blob->kind = BLOB_INTERPRETER;
    else
        classify_runtime_blob(vm, blob);
}

const struct blob *code_cache_blob(struct code_cache *cache, uint64_t pc)
{
    const uint64_t block = find_block(cache, pc);
    if (!block)
        return NULL;
    struct blob *blob = addrmap_find(&cache->blobs, block);
    if (!blob) {
        blob = addrmap_add(&cache->blobs, block, sizeof *blob);
        vm_spend(cache->vm, sizeof *blob);
        read_blob(cache, block, blob);
    }
    return range_contains(blob->code, pc) ? blob : NULL;
}

static void list_codelets(struct code_cache *cache)
{
    uint64_t start = cache->interpreter.start;
    while (range_contains(cache->interpreter, start) && cache->codelets.count < MAX_CODELETS) {
        const uint64_t size = (uint32_t)vm_get(cache->vm, CODELET_SIZE, start);
        if (!size)
            break;
        VEC_PUSH(&cache->codelets, (struct codelet){.start = start});
        start += size;
    }
}

const struct codelet *code_cache_codelet(struct code_cache *cache, uint64_t pc)
{
    if (!range_contains(cache->interpreter, pc))
        return NULL;
    if (!cache->codelets.count)
        list_codelets(cache);
    const size_t below = VEC_COUNT_UP_TO(&cache->codelets, start, pc);
    if (!below)
        return NULL;
    struct codelet *codelet = &cache->codelets.items[below - 1];
    if (!codelet->name) {
        const char *name = read_name(
            cache->vm, vm_get(cache->vm, CODELET_DESCRIPTION, codelet->start), "Interpreter: ");
        codelet->name = name ? name : "Interpreter";
        codelet->is_method_entry = !name || strstr(name, "method entry");
    }
    return codelet;
}
