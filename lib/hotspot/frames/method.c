#include "hotspot/frames/method.h"

#include "hotspot/vm/symbol.h"

enum { LONG_PAIR = 0xff, MAX_LINE_PAIRS = 1 << 16, MAX_INITIALIZERS = 4096 };

static const char *pool_text(struct vm *vm, uint64_t pool, uint64_t index)
{
    return symbol_text(vm, symbol_in_pool(vm, pool, index));
}

/* Until JDK 14 only the newest InstanceKlass has a _source_file_name_index. Redefinition only
 * adds to the pool, so an index that an older pool has means the same there. */
static uint64_t source_file_index(struct vm *vm, uint64_t pool, uint64_t klass)
{
    if (vm_has(vm, POOL_SOURCE_FILE))
        return vm_get(vm, POOL_SOURCE_FILE, pool);
    const uint64_t index = vm_get(vm, KLASS_SOURCE_FILE, klass);
    uint64_t length;
    return vm_read(vm, POOL_LENGTH, pool, &length) && index >= length ? 0 : index;
}

/* Leaves the function NULL if anything is amiss. */
static void read_method(struct jvm *jvm, struct method *method)
{
    struct vm *vm = &jvm->vm;
    const uint64_t constant = vm_get(vm, METHOD_CONST, method->address);
    const uint64_t pool = vm_get(vm, CONST_METHOD_POOL, constant);
    const uint64_t klass = vm_get(vm, POOL_HOLDER, pool);
    const char *class_name = klass ? klass_name(jvm->heap, klass) : NULL;
    if (!class_name)
        return;
    const char *name = pool_text(vm, pool, vm_get(vm, CONST_METHOD_NAME, constant));
    const char *signature = pool_text(vm, pool, vm_get(vm, CONST_METHOD_SIGNATURE, constant));
    if (!name || !signature || signature[0] != '(')
        return;
    method->klass = klass;
    if (strcmp(name, "<clinit>") == 0 && jvm->initializers.count < MAX_INITIALIZERS)
        VEC_PUSH(&jvm->initializers, klass);
    method->frame = (struct source_frame){
        .kind = FRAME_JAVA,
        .function = arena_printf(vm->names, "%s.%s", class_name, name),
        .signature = signature,
        .module = klass_module(jvm->heap, klass),
        .file = pool_text(vm, pool, source_file_index(vm, pool, klass)),
    };
    vm_spend(vm, strlen(method->frame.function));
    const uint64_t code = constant + vm_value(vm, CONST_METHOD_SIZE);
    method->bytecodes = (struct range){code, code + vm_get(vm, CONST_METHOD_CODE_SIZE, constant)};
    method->is_native = vm_get(vm, METHOD_ACCESS, method->address) & ACCESS_NATIVE;
    method->has_lines = vm_get(vm, CONST_METHOD_FLAGS, constant) & vm_value(vm, HAS_LINE_TABLE);
}

const struct method *method_at(struct jvm *jvm, uint64_t address)
{
    if (!address || address % jvm->vm.word || heap_contains(jvm->heap, address))
        return NULL;
    struct method *method = addrmap_find_often(&jvm->methods, address);
    if (!method) {
        method = addrmap_add(&jvm->methods, address, sizeof *method);
        method->address = address;
        vm_spend(&jvm->vm, sizeof *method);
        read_method(jvm, method);
    }
    return method->frame.function ? method : NULL;
}

/* The table follows the bytecodes in the ConstMethod. It has the form of
 * CompressedLineNumberWriteStream (oops/method.hpp): differences in bci and line, in no certain
 * order. */
uint32_t method_line(struct jvm *jvm, const struct method *method, uint32_t bci)
{
    if (!method->has_lines)
        return 0;
    struct vm_stream stream = {.vm = &jvm->vm, .position = method->bytecodes.end};
    uint32_t start = 0, line = 0, best_start = 0, best_line = 0;
    for (size_t i = 0; i < MAX_LINE_PAIRS; i++) {
        const uint8_t pair = vm_stream_byte(&stream);
        if (!pair)
            break;
        start += pair == LONG_PAIR ? (uint32_t)vm_stream_signed(&stream) : pair >> 3U;
        line += pair == LONG_PAIR ? (uint32_t)vm_stream_signed(&stream) : pair & 7U;
        if (start <= bci && start >= best_start) {
            best_start = start;
            best_line = line;
        }
        if (start == bci)
            break;
    }
    return stream.failed ? 0 : best_line;
}
