#include "hotspot/objects/fields.h"

#include "hotspot/objects/klass.h"
#include "hotspot/vm/symbol.h"
#include "process/vouch.h"

enum { MAX_FIELDS = UINT16_MAX, MAX_FIELDS_SOUGHT = 1024, NO_FIELD = -1, ELLIPSIS = 0x2026 };

/* Until JDK 20, a FieldInfo (fieldInfo.hpp) is a row of six u2: access flags, name, signature,
 * initial value, and two that pack a tag and the offset. The fields that the JVM injects follow the
 * class's own, and then comes one u2 for each field that has a generic signature. */
enum { ROW_SIZE = 12, ROW_NAME = 2, ROW_SIGNATURE = 4, ROW_OFFSET = 8, ROW_TAG_BITS = 2 };
enum { ACC_FIELD_HAS_GENERIC_SIGNATURE = 0x800 };

/* Since then it is a run of UNSIGNED5 (FieldInfoStream, fieldInfo.inline.hpp). Some of its
 * FieldFlags each add one more. */
static const struct {
    enum vm_item bit;
    bool has_value;
} FLAGS[] = {
    {FIELD_IS_INITIALIZED, true}, {FIELD_IS_GENERIC, true},      {FIELD_IS_CONTENDED, true},
    {FIELD_IS_FLAT, true},        {FIELD_HAS_NULL_MARKER, true}, {FIELD_IS_INJECTED, false},
    {FIELD_IS_STABLE, false},     {FIELD_IS_NULL_FREE, false},
};

struct packed_field {
    uint32_t name, signature, offset, access, flags;
};

static const struct {
    const char *class_name, *name;
} FIELDS[] = {
#define JAVA_FIELD(id, class_name, name) {class_name, name},
#include "hotspot/objects/java_fields.def"
#undef JAVA_FIELD
};

static uint32_t flag_mask(const struct vm *vm, enum vm_item bit)
{
    const uint64_t position = vm_value_or(vm, bit, UINT64_MAX);
    return position < 32 ? UINT32_C(1) << position : 0;
}

struct field_stream field_stream_open(struct vm *vm, uint64_t klass)
{
    const bool has_rows = vm_has(vm, FIELD_TABLE);
    struct field_stream fields = {.vm = vm,
                                  .pool = vm_get(vm, KLASS_POOL, klass),
                                  .array =
                                      vm_get(vm, has_rows ? FIELD_TABLE : FIELD_STREAM, klass)};
    fields.bytes =
        (struct vm_stream){.vm = vm, .position = vm_at(vm, FIELD_ARRAY_DATA, fields.array)};
    fields.declared = has_rows ? vm_get(vm, FIELD_COUNT, klass) : vm_stream_unsigned(&fields.bytes);
    fields.count = fields.declared + (has_rows ? 0 : vm_stream_unsigned(&fields.bytes));
    fields.bytes.failed |= vm->doubts[LAYOUT_FIELDS];
    for (size_t i = 0; i < ARRAY_SIZE(FLAGS); i++) {
        fields.known_flags |= flag_mask(vm, FLAGS[i].bit);
        fields.flags_with_value |= FLAGS[i].has_value ? flag_mask(vm, FLAGS[i].bit) : 0;
    }
    return fields;
}

static struct packed_field read_packed(struct field_stream *fields)
{
    struct vm_stream *bytes = &fields->bytes;
    struct packed_field field;
    field.name = vm_stream_unsigned(bytes);
    field.signature = vm_stream_unsigned(bytes);
    field.offset = vm_stream_unsigned(bytes);
    field.access = vm_stream_unsigned(bytes);
    field.flags = vm_stream_unsigned(bytes);
    for (int extra = __builtin_popcount(field.flags & fields->flags_with_value); extra > 0; extra--)
        vm_stream_unsigned(bytes);
    fields->index++;
    return field;
}

/* The access flags are those of the JVM Specification, section 4.5. */
static bool could_be_field(struct packed_field field)
{
    enum { VISIBILITIES = 0x7, NEVER_OF_FIELDS = 0x620 };
    return field.name && field.name <= UINT16_MAX && field.signature &&
           field.signature <= UINT16_MAX && field.offset && field.access <= UINT16_MAX &&
           !(field.access & NEVER_OF_FIELDS) &&
           __builtin_popcount(field.access & VISIBILITIES) <= 1;
}

/* Whether the rest is proven not to be fields that end where their array does. Some JDKs add a zero
 * byte there. A capture that lacks the bytes proves nothing. */
static bool is_out_of_step(struct field_stream fields)
{
    struct vm *vm = fields.vm;
    const uint64_t length = memory_uint_or_zero(vm->memory, fields.array, 4);
    const uint64_t end = vm_at(vm, FIELD_ARRAY_DATA, fields.array) + length;
    if (!length)
        return false;
    vouch_for_bytes(vm->target, fields.array, 4);
    while (fields.index < MIN(fields.count, MAX_FIELDS) && !fields.bytes.failed &&
           fields.bytes.position <= end)
        if (!could_be_field(read_packed(&fields)) && !fields.bytes.failed)
            return true;
    if (fields.bytes.failed)
        return fields.bytes.position >= end;
    return end - fields.bytes.position > 1;
}

void fields_check_layout(struct vm *vm)
{
    if (vm_has(vm, FIELD_STREAM) && vm_has(vm, THREAD_KLASS))
        vm->doubts[LAYOUT_FIELDS] |=
            is_out_of_step(field_stream_open(vm, vm_get(vm, THREAD_KLASS, 0)));
}

/* An injected field's names are vmSymbols, as its class file knows nothing of it. */
static uint64_t field_symbol(const struct field_stream *fields, bool injected, uint64_t index)
{
    struct vm *vm = fields->vm;
    return injected ? memory_word_or_zero(vm->memory, vm_at(vm, VM_SYMBOLS, 0) + index * vm->word)
                    : symbol_in_pool(vm, fields->pool, index);
}

/* A search by name leaves out the injected rows, and reads only the offset of the row it finds. */
static bool next_row(struct field_stream *fields, const char *wanted, struct field_info *out)
{
    struct vm *vm = fields->vm;
    const uint64_t row = fields->bytes.position + fields->index * ROW_SIZE;
    out->is_injected = fields->index++ >= fields->declared;
    out->name =
        field_symbol(fields, out->is_injected, memory_uint_or_zero(vm->memory, row + ROW_NAME, 2));
    if (wanted && !symbol_equals(vm, out->name, wanted))
        return false;
    out->offset = (uint32_t)memory_uint_or_zero(vm->memory, row + ROW_OFFSET, 4) >> ROW_TAG_BITS;
    if (wanted)
        return true;
    out->access = (uint16_t)memory_uint_or_zero(vm->memory, row, 2);
    out->signature = field_symbol(fields, out->is_injected,
                                  memory_uint_or_zero(vm->memory, row + ROW_SIGNATURE, 2));
    fields->generic += (out->access & ACC_FIELD_HAS_GENERIC_SIGNATURE) != 0;
    const uint64_t length = memory_uint_or_zero(vm->memory, fields->array, 4);
    fields->count = (length - MIN(fields->generic, length)) * 2 / ROW_SIZE;
    return true;
}

static bool next_packed(struct field_stream *fields, const char *wanted, struct field_info *out)
{
    struct vm *vm = fields->vm;
    const struct packed_field field = read_packed(fields);
    /* A flag that we do not know may bring a value with it. */
    if (field.flags & ~fields->known_flags) {
        fields->known_flags = UINT32_MAX;
        fields->bytes.failed |= is_out_of_step(*fields);
        vm->doubts[LAYOUT_SOME_FIELDS] |= fields->bytes.failed;
    }
    if (fields->bytes.failed || field.flags & flag_mask(vm, FIELD_IS_FLAT))
        return false;
    out->offset = field.offset;
    out->access = (uint16_t)field.access;
    out->is_injected = field.flags & flag_mask(vm, FIELD_IS_INJECTED);
    out->name = field_symbol(fields, out->is_injected, field.name);
    if (wanted)
        return symbol_equals(vm, out->name, wanted);
    out->signature = field_symbol(fields, out->is_injected, field.signature);
    return true;
}

bool field_stream_next(struct field_stream *fields, const char *wanted, struct field_info *out)
{
    *out = (struct field_info){0};
    while (fields->index < MIN(fields->count, wanted ? MAX_FIELDS_SOUGHT : MAX_FIELDS) &&
           !fields->bytes.failed)
        if ((vm_has(fields->vm, FIELD_TABLE) ? next_row : next_packed)(fields, wanted, out))
            return true;
    return false;
}

uint32_t field_offset(struct vm *vm, uint64_t klass, const char *name)
{
    struct field_stream fields = field_stream_open(vm, klass);
    struct field_info found;
    return field_stream_next(&fields, name, &found) ? found.offset : 0;
}

/* Goes by the declaring class, since a subclass may have a field of the same name. */
static int32_t offset_in(struct java_heap *heap, struct klass *klass, enum java_field field,
                         unsigned depth)
{
    if (!klass || depth > MAX_SUPERCLASSES)
        return NO_FIELD;
    if (!klass->offsets) {
        const size_t size = JAVA_FIELD_COUNT * sizeof *klass->offsets;
        klass->offsets = arena_alloc(&heap->klass_records.records, size);
        vm_spend(heap->vm, size);
    }
    int32_t *offset = &klass->offsets[field];
    if (*offset)
        return *offset;
    if (strcmp(klass->name, FIELDS[field].class_name) == 0) {
        const int32_t found = (int32_t)field_offset(heap->vm, klass->address, FIELDS[field].name);
        *offset = found > 0 ? found : NO_FIELD;
    } else {
        struct klass *super = klass_at(heap, vm_get(heap->vm, KLASS_SUPER, klass->address));
        *offset = offset_in(heap, super, field, depth + 1);
    }
    return *offset;
}

uint64_t field_address(struct java_heap *heap, uint64_t object, enum java_field field)
{
    const int32_t offset = offset_in(heap, oop_klass(heap, object), field, 0);
    return offset == NO_FIELD ? 0 : object + (uint64_t)offset;
}

bool field_uint(struct java_heap *heap, uint64_t object, enum java_field field, size_t width,
                uint64_t *out)
{
    const uint64_t address = field_address(heap, object, field);
    *out = 0;
    return address && memory_uint(heap->vm->memory, address, width, out);
}

uint64_t field_object(struct java_heap *heap, uint64_t object, enum java_field field)
{
    uint64_t value;
    oop_load(heap, field_address(heap, object, field), &value);
    return value;
}

uint64_t field_static_address(struct java_heap *heap, uint64_t klass, const char *name)
{
    const uint64_t mirror = klass_mirror(heap, klass);
    const uint32_t offset = mirror ? field_offset(heap->vm, klass, name) : 0;
    return offset ? mirror + offset : 0;
}

/* The characters of a string, as Latin-1 or UTF-16. */
static bool find_characters(struct java_heap *heap, uint64_t object, struct java_array *out)
{
    /* Early updates of JDK 8 keep a thread's name as a bare char[]. */
    const uint64_t value = field_object(heap, object, JF_STRING_VALUE);
    const struct klass *klass = oop_klass(heap, value ? value : object);
    if (!klass || !oop_array(heap, value ? value : object, out))
        return false;
    if (strcmp(klass->name, "[C") == 0)
        return out->element_size == 2;

    uint64_t coder;
    if (strcmp(klass->name, "[B") != 0 || !field_uint(heap, object, JF_STRING_CODER, 1, &coder))
        return false;
    out->element_size = coder ? 2 : 1;
    out->length /= out->element_size;
    return true;
}

const char *java_string_start(struct java_heap *heap, uint64_t object, size_t limit)
{
    struct java_array array;
    if (!find_characters(heap, object, &array))
        return NULL;

    size_t count = MIN(array.length, limit);
    AUTO_FREE uint16_t *units = xmalloc((count + 1) * sizeof *units);
    const size_t size = count * array.element_size;
    if (!memory_read(heap->vm->memory, array.data, units, size))
        return NULL;
    if (array.element_size == 1)
        for (size_t i = count; i-- > 0;)
            units[i] = ((const uint8_t *)units)[i];
    if (count < array.length)
        units[count++] = ELLIPSIS;
    vm_spend(heap->vm, 3 * count);
    const char *text = text_from_utf16(heap->vm->names, units, count);
    vouch_for_name(heap->vm->target, array.data, size, text);
    return text;
}

const char *java_string_text(struct java_heap *heap, uint64_t object)
{
    return java_string_start(heap, object, MAX_JAVA_TEXT);
}
