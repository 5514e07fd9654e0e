#include "hotspot/vm/vm.h"

#include "process/vouch.h"

enum { MAX_EFFORT = 1 << 29, READ_EFFORT = 2, MAX_THREAD_SIZE = 16 * 1024 };

enum item_kind { ITEM_FIELD, ITEM_SIZE, ITEM_CONSTANT, ITEM_FLAG, ITEM_SYMBOL };

static const struct {
    enum item_kind kind;
    const char *names;
} ITEMS[VM_ITEM_COUNT] = {
#define VM_ITEM(kind, id, names) {ITEM_##kind, names},
#include "hotspot/vm/items_code.def"
#include "hotspot/vm/items_info.def"
#include "hotspot/vm/items_model.def"
#include "hotspot/vm/items_objects.def"
#include "hotspot/vm/items_symbols.def"
#undef VM_ITEM
};

static bool resolve_name(const struct vm_tables *tables, enum item_kind kind, const char *name,
                         struct vm_field *out)
{
    switch (kind) {
    case ITEM_FIELD:
        return vm_tables_field(tables, name, out);
    case ITEM_SIZE:
        return vm_tables_size(tables, name, &out->place);
    case ITEM_CONSTANT:
        return vm_tables_constant(tables, name, &out->place);
    case ITEM_FLAG:
        return vm_tables_flag(tables, name, &out->place);
    case ITEM_SYMBOL:
        return vm_tables_symbol(tables, name, out);
    }
    return false;
}

static bool resolve_item(const struct vm_tables *tables, enum vm_item item, struct vm_field *out)
{
    for (const char *names = ITEMS[item].names; *names; names += strspn(names, " ")) {
        char name[256] = {0};
        const size_t length = strcspn(names, " ");
        memcpy(name, names, MIN(length, sizeof name - 1));
        if (resolve_name(tables, ITEMS[item].kind, name, out))
            return true;
        names += length;
    }
    return false;
}

static size_t read_metered(void *source, uint64_t address, void *out, size_t size)
{
    struct vm *vm = source;
    const struct memory *memory = &vm->target->memory;
    vm_spend(vm, READ_EFFORT);
    return vm->effort_left ? memory->read(memory->source, address, out, size) : 0;
}

void vm_init(struct vm *vm, const struct target *target, const struct vm_tables *tables,
             struct arena *names)
{
    *vm = (struct vm){.target = target,
                      .memory = &vm->metered,
                      .metered = {read_metered, vm, target->memory.word_size},
                      .effort_left = MAX_EFFORT,
                      .tables = tables,
                      .names = names,
                      .word = target->arch->word_size};
    for (enum vm_item item = 0; item < VM_ITEM_COUNT; item++)
        vm->items[item].present = resolve_item(tables, item, &vm->items[item].field);
    /* JDK 20 took the zero byte out of the encoding, and no table entry changed with it. JDK 8
     * calls itself 25, but it alone has a single code heap. */
    vm->release = vm_has(vm, CODE_HEAP) ? 8 : vm_get(vm, MAJOR_VERSION, 0);
    vm->unsigned5_excess = vm->release >= 20;
    vm_check_constants(vm);
}

void vm_warn_of_gaps(const struct vm *vm, struct diagnostics *diagnostics)
{
    vm_warn_of_doubts(vm, diagnostics);
    if (!vm->effort_left) {
        diagnostics_warn(diagnostics,
                         "the limit on reading the JVM was reached, so Java frames and "
                         "locks are missing; its memory may be damaged");
        diagnostics->incomplete = true;
    }
    for (enum vm_item item = 0; item < VM_ITEM_COUNT; item++) {
        if (!vm->items[item].missed)
            continue;
        const char *names = ITEMS[item].names;
        diagnostics_warn(diagnostics, "this JVM's tables lack %.*s; what depends on it is left out",
                         (int)strcspn(names, " "), names);
        diagnostics->incomplete = true;
    }
}

static const struct vm_field *needed(struct vm *vm, enum vm_item item)
{
    if (vm_has(vm, item))
        return &vm->items[item].field;
    vm->items[item].missed = ITEMS[item].kind != ITEM_SYMBOL;
    return NULL;
}

uint64_t vm_at(struct vm *vm, enum vm_item item, uint64_t base)
{
    const struct vm_field *field = needed(vm, item);
    if (!field || field->is_static)
        return field ? field->place : 0;
    return base ? base + field->place : 0;
}

bool vm_read(struct vm *vm, enum vm_item item, uint64_t base, uint64_t *out)
{
    const struct vm_field *field = &vm->items[item].field;
    const uint64_t address = vm_at(vm, item, base);
    *out = 0;
    if (!address || !memory_uint(vm->memory, address, field->width, out))
        return false;
    /* Of a wider value that is no address, `base` may have been a wrong guess. */
    if (*out <= UINT32_MAX)
        vouch_for_bytes(vm->target, address, field->width);
    if (field->is_signed)
        *out = (uint64_t)sign_extend(*out, field->width);
    return true;
}

uint64_t vm_get(struct vm *vm, enum vm_item item, uint64_t base)
{
    uint64_t value;
    vm_read(vm, item, base, &value);
    return value;
}

uint64_t vm_value(struct vm *vm, enum vm_item item)
{
    const struct vm_field *field = needed(vm, item);
    return field ? field->place : 0;
}

uint64_t vm_flag(const struct vm *vm, enum vm_item item, size_t width)
{
    return vm_has(vm, item) ? memory_uint_or_zero(vm->memory, vm->items[item].field.place, width)
                            : 0;
}

enum vm_state vm_state_of(const struct vm *vm, uint64_t number)
{
    static const struct {
        enum vm_item constant;
        enum vm_state state;
    } STATES[] = {
        {STATE_BLOCKED, VM_STATE_BLOCKED},        {STATE_IN_NATIVE, VM_STATE_NATIVE},
        {STATE_IN_JAVA, VM_STATE_JAVA},           {STATE_IN_VM, VM_STATE_VM},
        {STATE_LEAVING_JAVA, VM_STATE_VM},        {STATE_LEAVING_VM, VM_STATE_VM},
        {STATE_LEAVING_NATIVE, VM_STATE_WAKING},  {STATE_LEAVING_BLOCKED, VM_STATE_WAKING},
        {STATE_UNINITIALIZED, VM_STATE_STARTING}, {STATE_NEW, VM_STATE_STARTING},
        {STATE_LEAVING_NEW, VM_STATE_STARTING},
    };
    for (size_t i = 0; i < ARRAY_SIZE(STATES); i++)
        if (vm_value_or(vm, STATES[i].constant, ~number) == number)
            return STATES[i].state;
    return VM_STATE_UNKNOWN;
}

struct range vm_thread_stack(struct vm *vm, uint64_t vm_thread)
{
    const uint64_t end = vm_get(vm, THREAD_STACK_BASE, vm_thread);
    return (struct range){end - vm_get(vm, THREAD_STACK_SIZE, vm_thread), end};
}

struct range vm_thread_tail(struct vm *vm, uint64_t vm_thread)
{
    const uint64_t start = vm_at(vm, THREAD_POLL_PC, vm_thread);
    const uint64_t end = vm_thread + MIN(vm_value(vm, THREAD_SIZE), MAX_THREAD_SIZE);
    /* No step through it can wrap around. */
    return start > vm_thread && end < end + vm->word ? (struct range){start, end}
                                                     : (struct range){0};
}

uint8_t vm_stream_byte(struct vm_stream *stream)
{
    uint8_t byte = 0;
    if (stream->failed || !memory_read(stream->vm->memory, stream->position++, &byte, 1))
        stream->failed = true;
    else
        vouch_for_bytes(stream->vm->target, stream->position - 1, 1);
    return byte;
}

/* UNSIGNED5 (utilities/unsigned5.hpp, and before JDK 20 CompressedReadStream in
 * code/compressedStream.hpp): each byte adds six bits' worth, and the top 64 byte values mean "more
 * follows". */
uint32_t vm_stream_unsigned(struct vm_stream *stream)
{
    const uint32_t excess = stream->vm->unsigned5_excess;
    uint32_t sum = 0;
    for (unsigned i = 0; i < 5; i++) {
        const uint32_t byte = vm_stream_byte(stream);
        if (stream->failed || byte < excess) {
            stream->failed = true;
            return 0;
        }
        sum += (byte - excess) << (6 * i);
        if (byte < 192)
            break;
    }
    return sum;
}

int32_t vm_stream_signed(struct vm_stream *stream)
{
    const uint32_t zigzag = vm_stream_unsigned(stream);
    return (int32_t)((zigzag >> 1) ^ -(zigzag & 1));
}
