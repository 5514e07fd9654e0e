#include "hotspot/frames/debug_info.h"

enum { MAX_VALUES = 4096, MAX_NESTING = 64, MAX_MAP_ENTRIES = 4096 };

/* LOCATION_CODE and those that follow it in code/debugInfo.cpp. */
enum tag {
    TAG_LOCATION,
    TAG_INT,
    TAG_OOP,
    TAG_LONG,
    TAG_DOUBLE,
    TAG_OBJECT,
    TAG_OBJECT_ID,
    TAG_BOX,
    TAG_MARKER,
    TAG_MERGE,
};

/* Location::_value (code/location.hpp). */
enum { LOCATION_TYPE_MASK = 0xf, LOCATION_IN_REGISTER = 0x10, LOCATION_NUMBER_SHIFT = 5 };

/* Objects nest, so the one that is sought is noted on the way past. */
struct value_reader {
    struct vm *vm;
    struct vm_stream *stream;
    unsigned values, depth;
    uint32_t wanted_id;
    struct scope_value wanted_class;
};

static struct scope_value read_value(struct value_reader *reader);

static void skip_list(struct value_reader *reader)
{
    for (uint32_t left = vm_stream_unsigned(reader->stream); left && !reader->stream->failed;
         left--)
        read_value(reader);
}

static struct scope_value read_location(struct value_reader *reader)
{
    const uint32_t location = vm_stream_unsigned(reader->stream);
    const uint32_t type = location & LOCATION_TYPE_MASK;
    const bool narrow = type == vm_value(reader->vm, LOCATION_NARROW_OOP);
    if (!narrow && type != vm_value(reader->vm, LOCATION_OOP))
        return (struct scope_value){0};
    return (struct scope_value){location & LOCATION_IN_REGISTER ? VALUE_IN_REGISTER
                                                                : VALUE_ON_STACK,
                                location >> LOCATION_NUMBER_SHIFT, narrow};
}

static void read_object(struct value_reader *reader, uint32_t id)
{
    /* JDK 22 put ObjectValue::_is_root before the class, whose tag is never that small. */
    struct vm_stream ahead = *reader->stream;
    if (vm_stream_byte(&ahead) <= 1)
        *reader->stream = ahead;
    const struct scope_value mirror = read_value(reader);
    if (id == reader->wanted_id)
        reader->wanted_class = mirror;
    skip_list(reader);
}

static struct scope_value read_tagged(struct value_reader *reader, uint32_t tag)
{
    if (tag == TAG_LOCATION)
        return read_location(reader);
    if (tag == TAG_MARKER)
        return (struct scope_value){0};

    struct scope_value value = {.number = vm_stream_unsigned(reader->stream)};
    switch (tag) {
    case TAG_INT:
        return value;
    case TAG_LONG:
    case TAG_DOUBLE:
        vm_stream_unsigned(reader->stream);
        return value;
    case TAG_OOP:
        value.kind = VALUE_CONSTANT;
        return value;
    case TAG_OBJECT:
    case TAG_BOX:
        read_object(reader, value.number);
        break;
    case TAG_MERGE:
        read_value(reader); /* ObjectMergeValue::_selector */
        read_value(reader); /* _merge_pointer */
        skip_list(reader);
        break;
    default:
        reader->stream->failed |= tag != TAG_OBJECT_ID;
    }
    value.kind = VALUE_UNALLOCATED;
    return value;
}

static struct scope_value read_value(struct value_reader *reader)
{
    struct scope_value value = {0};
    if (++reader->values > MAX_VALUES || ++reader->depth > MAX_NESTING)
        reader->stream->failed = true;
    else
        value = read_tagged(reader, vm_stream_unsigned(reader->stream));
    reader->depth--;
    return reader->stream->failed ? (struct scope_value){0} : value;
}

struct scope_value scope_value_read(struct vm *vm, struct vm_stream *stream)
{
    return read_value(&(struct value_reader){.vm = vm, .stream = stream});
}

struct scope_value scope_value_class_of(struct vm *vm, uint64_t objects, uint32_t id)
{
    struct vm_stream stream = {.vm = vm, .position = objects, .failed = !objects};
    struct value_reader reader = {.vm = vm, .stream = &stream, .wanted_id = id};
    skip_list(&reader);
    return reader.wanted_class;
}

/* Goes through a blob's first OopMap, since all those of a stub or a wrapper agree. Returns the
 * lowest stack address of an OopMapValue of that type, which for a callee-saved one must hold the
 * VMReg `number`; or 0. */
static uint64_t find_in_oop_map(struct vm *vm, uint64_t blob, uint64_t sp, enum vm_item wanted,
                                uint32_t number)
{
    const uint64_t set = vm_get(vm, OOP_MAPS, blob);
    if (!set)
        return 0;
    uint64_t map, lowest = UINT64_MAX;
    struct vm_stream stream = {.vm = vm};
    if (vm_has(vm, OOP_MAP_SET_COUNT)) {
        /* An ImmutableOopMapSet is followed by its pairs, then by each map with its data. */
        map = set + vm_value(vm, OOP_MAP_SET_SIZE) +
              vm_get(vm, OOP_MAP_SET_COUNT, set) * vm_value(vm, OOP_MAP_PAIR_SIZE);
        stream.position = map + vm_value(vm, OOP_MAP_SIZE);
    } else {
        map = memory_word_or_zero(vm->memory, vm_get(vm, OOP_MAP_LIST, set));
        stream.position = vm_get(vm, OOP_MAP_DATA, map);
    }
    const uint64_t type_bits = vm_value(vm, OOP_MAP_TYPE_BITS) & 15;
    const uint64_t first_slot = vm_get(vm, FIRST_STACK_REGISTER, 0);
    const uint64_t count = MIN(vm_get(vm, OOP_MAP_COUNT, map), MAX_MAP_ENTRIES);
    for (uint64_t i = 0; i < count && !stream.failed; i++) {
        const uint32_t value = vm_stream_unsigned(&stream);
        const uint32_t place = value >> type_bits, type = value ^ place << type_bits;
        const bool has_register =
            type == vm_value(vm, OOP_MAP_SAVED) || type == vm_value(vm, OOP_MAP_DERIVED);
        const uint32_t content = has_register ? vm_stream_unsigned(&stream) : number;
        if (!stream.failed && place >= first_slot && type == vm_value(vm, wanted) &&
            content == number)
            lowest = MIN(lowest, (place - first_slot) * STACK_SLOT_SIZE);
    }
    return lowest == UINT64_MAX ? 0 : sp + lowest;
}

uint64_t oop_map_saved_register(struct vm *vm, uint64_t blob, uint64_t sp, uint32_t number)
{
    return find_in_oop_map(vm, blob, sp, OOP_MAP_SAVED, number);
}

/* A wrapper lays out its handles in the order of the arguments. */
uint64_t oop_map_receiver(struct vm *vm, uint64_t nmethod, uint64_t sp)
{
    return find_in_oop_map(vm, nmethod, sp, OOP_MAP_OOP, 0);
}
