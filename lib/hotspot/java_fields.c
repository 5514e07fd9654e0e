/* Finds Java fields by name, in the two forms of a class's field table. */
#include "hotspot/objects.h"

#include "hotspot/symbol.h"

enum { MAX_FIELDS = 1024, MAX_SUPERCLASSES = 256, NO_FIELD = -1 };

/* Until JDK 20, a field is six 16-bit numbers, of which the last two pack a tag and its offset. */
enum { ROW_SIZE = 12, ROW_NAME = 2, ROW_OFFSET = 8, ROW_TAG_BITS = 2 };

/* Since then it is a run of compressed integers. Three of its flags each add one more. */
enum { FLAG_INJECTED = 1 << 1, FLAGS_WITH_VALUE = 1 << 0 | 1 << 2 | 1 << 4 };

static const struct {
    const char *class_name, *name;
} FIELDS[] = {
#define JAVA_FIELD(id, class_name, name) {class_name, name},
#include "hotspot/java_fields.def"
#undef JAVA_FIELD
};

static uint32_t find_in_rows(struct vm *vm, uint64_t klass, uint64_t pool, const char *name)
{
    const uint64_t count = MIN(vm_get(vm, FIELD_COUNT, klass), MAX_FIELDS);
    uint64_t row = vm_at(vm, FIELD_ARRAY_DATA, vm_get(vm, FIELD_TABLE, klass));
    for (uint64_t i = 0; i < count; i++, row += ROW_SIZE) {
        const uint64_t index = memory_uint_or_zero(vm->memory, row + ROW_NAME, 2);
        if (symbol_equals(vm, symbol_in_pool(vm, pool, index), name))
            return (uint32_t)memory_uint_or_zero(vm->memory, row + ROW_OFFSET, 4) >> ROW_TAG_BITS;
    }
    return 0;
}

static uint32_t find_in_stream(struct vm *vm, uint64_t klass, uint64_t pool, const char *name)
{
    struct vm_stream stream = {
        .vm = vm, .position = vm_at(vm, FIELD_ARRAY_DATA, vm_get(vm, FIELD_STREAM, klass))};
    const uint64_t declared = vm_stream_unsigned(&stream), injected = vm_stream_unsigned(&stream);
    for (uint64_t i = 0; i < MIN(declared + injected, MAX_FIELDS) && !stream.failed; i++) {
        const uint32_t index = vm_stream_unsigned(&stream);
        vm_stream_unsigned(&stream); /* Signature */
        const uint32_t offset = vm_stream_unsigned(&stream);
        vm_stream_unsigned(&stream); /* Access */
        const uint32_t flags = vm_stream_unsigned(&stream);
        for (int extra = __builtin_popcount(flags & FLAGS_WITH_VALUE); extra > 0; extra--)
            vm_stream_unsigned(&stream);

        const uint64_t symbol =
            flags & FLAG_INJECTED
                ? memory_word_or_zero(vm->memory, vm_at(vm, VM_SYMBOLS, 0) + index * vm->word)
                : symbol_in_pool(vm, pool, index);
        if (symbol_equals(vm, symbol, name))
            return offset;
    }
    return 0;
}

/* Among the fields that the class itself declares; 0 if absent. */
static uint32_t find_declared(struct vm *vm, uint64_t klass, const char *name)
{
    const uint64_t pool = vm_get(vm, KLASS_POOL, klass);
    return vm_has(vm, FIELD_TABLE) ? find_in_rows(vm, klass, pool, name)
                                   : find_in_stream(vm, klass, pool, name);
}

/* Goes by the declaring class, since a subclass may have a field of the same name. */
static int32_t offset_in(struct heap *heap, struct klass *klass, enum java_field field,
                         unsigned depth)
{
    if (!klass || depth > MAX_SUPERCLASSES)
        return NO_FIELD;
    int32_t *offset = &klass->offsets[field];
    if (*offset)
        return *offset;
    if (strcmp(klass->name, FIELDS[field].class_name) == 0) {
        const int32_t found = (int32_t)find_declared(heap->vm, klass->address, FIELDS[field].name);
        *offset = found > 0 ? found : NO_FIELD;
    } else {
        struct klass *super = klass_at(heap, vm_get(heap->vm, KLASS_SUPER, klass->address));
        *offset = offset_in(heap, super, field, depth + 1);
    }
    return *offset;
}

uint64_t field_address(struct heap *heap, uint64_t object, enum java_field field)
{
    const int32_t offset = offset_in(heap, oop_klass(heap, object), field, 0);
    return offset == NO_FIELD ? 0 : object + (uint64_t)offset;
}

bool field_uint(struct heap *heap, uint64_t object, enum java_field field, size_t width,
                uint64_t *out)
{
    const uint64_t address = field_address(heap, object, field);
    *out = 0;
    return address && memory_uint(heap->vm->memory, address, width, out);
}

uint64_t field_object(struct heap *heap, uint64_t object, enum java_field field)
{
    uint64_t value;
    oop_load(heap, field_address(heap, object, field), &value);
    return value;
}

uint64_t field_static_address(struct heap *heap, uint64_t klass, const char *name)
{
    const uint64_t mirror = klass_mirror(heap, klass);
    const uint32_t offset = mirror ? find_declared(heap->vm, klass, name) : 0;
    return offset ? mirror + offset : 0;
}
