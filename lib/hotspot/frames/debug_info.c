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

/* Location::_value (code/location.hpp), if the tables do not say. */
enum { USUAL_TYPE_MASK = 0xf, USUAL_WHERE_MASK = 0x10, USUAL_OFFSET_SHIFT = 5 };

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

static bool is_type(const struct vm *vm, uint64_t type, enum vm_item item)
{
    return type == vm_value_or(vm, item, UINT64_MAX);
}

static struct scope_value read_location(struct value_reader *reader)
{
    const uint32_t location = vm_stream_unsigned(reader->stream);
    const uint64_t type = location & vm_value_or(reader->vm, LOCATION_TYPE_MASK, USUAL_TYPE_MASK);
    const bool in_register =
        location & vm_value_or(reader->vm, LOCATION_WHERE_MASK, USUAL_WHERE_MASK);
    const uint64_t shift = vm_value_or(reader->vm, LOCATION_OFFSET_SHIFT, USUAL_OFFSET_SHIFT) & 31;
    const bool narrow = type == vm_value(reader->vm, LOCATION_NARROW_OOP);
    const uint32_t number = location >> shift;
    if (narrow || type == vm_value(reader->vm, LOCATION_OOP))
        return (struct scope_value){in_register ? VALUE_IN_REGISTER : VALUE_ON_STACK, number,
                                    narrow, 0};
    const bool is_int = is_type(reader->vm, type, LOCATION_NORMAL) ||
                        is_type(reader->vm, type, LOCATION_INT_IN_LONG);
    if (!is_int && !is_type(reader->vm, type, LOCATION_LONG) &&
        !is_type(reader->vm, type, LOCATION_DOUBLE))
        return (struct scope_value){0};
    return (struct scope_value){in_register ? VALUE_BITS_IN_REGISTER : VALUE_BITS_ON_STACK, number,
                                is_int, 0};
}

static uint32_t reverse_bits(uint32_t bits)
{
    uint32_t reversed = 0;
    for (unsigned i = 0; i < 32; i++)
        reversed = reversed << 1 | (bits >> i & 1);
    return reversed;
}

/* CompressedWriteStream puts a long's low half first. Of a double it puts the high half first, and
 * each with its bits reversed. */
static struct scope_value read_constant(struct vm_stream *stream, enum tag tag)
{
    uint64_t halves[2] = {0};
    for (size_t i = 0; i < (tag == TAG_INT ? 1U : 2U); i++)
        if (tag == TAG_DOUBLE)
            halves[1 - i] = reverse_bits(vm_stream_unsigned(stream));
        else
            halves[i] = (uint32_t)vm_stream_signed(stream);
    return (struct scope_value){VALUE_BITS, 0, tag == TAG_INT, halves[1] << 32 | halves[0]};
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
    if (vm_has(reader->vm, VALUE_KLASS_SIZE))
        read_value(reader); /* ObjectValue::_properties came with value classes. */
    skip_list(reader);
}

static struct scope_value read_tagged(struct value_reader *reader, uint32_t tag)
{
    if (tag == TAG_LOCATION)
        return read_location(reader);
    if (tag == TAG_INT || tag == TAG_LONG || tag == TAG_DOUBLE)
        return read_constant(reader->stream, (enum tag)tag);
    if (tag == TAG_MARKER)
        return (struct scope_value){0};

    struct scope_value value = {.number = vm_stream_unsigned(reader->stream)};
    switch (tag) {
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

/* A place among the OopMapValues of one OopMap. */
struct map_reader {
    struct vm *vm;
    struct vm_stream stream;
    uint64_t left;
};

struct map_value {
    uint32_t type;
    uint32_t content; /* The VMReg that a callee-saved value holds. */
    bool on_stack;
    uint32_t number; /* Of the slot from the frame's sp, or else the VMReg. */
};

static struct map_reader open_map(struct vm *vm, uint64_t set, uint64_t index)
{
    struct map_reader reader = {vm, {.vm = vm}, 0};
    uint64_t map;
    if (vm_has(vm, OOP_MAP_SET_COUNT)) {
        /* An ImmutableOopMapSet is followed by its pairs, then by each map with its data. */
        const uint64_t pairs = set + vm_value(vm, OOP_MAP_SET_SIZE);
        map = pairs + vm_get(vm, OOP_MAP_SET_COUNT, set) * vm_value(vm, OOP_MAP_PAIR_SIZE);
        if (index)
            map += vm_get(vm, OOP_MAP_PAIR_MAP, pairs + index * vm_value(vm, OOP_MAP_PAIR_SIZE));
        reader.stream.position = map + vm_value(vm, OOP_MAP_SIZE);
    } else {
        map = memory_word_or_zero(vm->memory, vm_get(vm, OOP_MAP_LIST, set) + index * vm->word);
        reader.stream.position = vm_get(vm, OOP_MAP_DATA, map);
    }
    const uint64_t count = vm_get(vm, OOP_MAP_COUNT, map);
    reader.left = MIN(count, MAX_MAP_ENTRIES);
    return reader;
}

static bool next_map_value(struct map_reader *reader, struct map_value *out)
{
    struct vm *vm = reader->vm;
    if (!reader->left)
        return false;
    reader->left--;
    const uint64_t type_bits = vm_value(vm, OOP_MAP_TYPE_BITS) & 15;
    const uint64_t first_slot = vm_get(vm, FIRST_STACK_REGISTER, 0);
    const uint32_t value = vm_stream_unsigned(&reader->stream), place = value >> type_bits;
    *out = (struct map_value){.type = value ^ place << type_bits,
                              .on_stack = place >= first_slot,
                              .number = place >= first_slot ? place - (uint32_t)first_slot : place};
    if (out->type == vm_value(vm, OOP_MAP_SAVED) || out->type == vm_value(vm, OOP_MAP_DERIVED))
        out->content = vm_stream_unsigned(&reader->stream);
    return !reader->stream.failed;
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
    uint64_t lowest = UINT64_MAX;
    struct map_reader reader = open_map(vm, set, 0);
    for (struct map_value value; next_map_value(&reader, &value);)
        if (value.on_stack && value.type == vm_value(vm, wanted) && value.content == number)
            lowest = MIN(lowest, (uint64_t)value.number * STACK_SLOT_SIZE);
    return lowest == UINT64_MAX ? 0 : sp + lowest;
}

/* OopMapSet::find_map_at_offset. The maps are in the order of their pcs. */
static bool find_map(struct vm *vm, uint64_t set, uint64_t pc_offset, uint64_t *index)
{
    const bool has_pairs = vm_has(vm, OOP_MAP_SET_COUNT);
    uint64_t end = vm_get(vm, has_pairs ? OOP_MAP_SET_COUNT : OOP_MAP_LIST_COUNT, set);
    for (uint64_t first = 0; first < end;) {
        *index = first + (end - first) / 2;
        const uint64_t holder =
            has_pairs
                ? set + vm_value(vm, OOP_MAP_SET_SIZE) + *index * vm_value(vm, OOP_MAP_PAIR_SIZE)
                : memory_word_or_zero(vm->memory,
                                      vm_get(vm, OOP_MAP_LIST, set) + *index * vm->word);
        const uint64_t found = vm_get(vm, OOP_MAP_PC, holder);
        if (found == pc_offset)
            return true;
        if (found < pc_offset)
            first = *index + 1;
        else
            end = *index;
    }
    return false;
}

bool oop_map_references(struct vm *vm, const struct blob *blob, uint64_t pc, scope_value_list *out)
{
    const uint64_t set = vm_get(vm, OOP_MAPS, blob->address);
    uint64_t index;
    out->count = 0;
    if (!find_map(vm, set, pc - blob->code.start, &index))
        return false;
    struct map_reader reader = open_map(vm, set, index);
    const bool fits = reader.left < MAX_MAP_ENTRIES;
    for (struct map_value value; next_map_value(&reader, &value);) {
        const bool narrow = value.type == vm_value(vm, OOP_MAP_NARROW);
        if (narrow || value.type == vm_value(vm, OOP_MAP_OOP))
            VEC_PUSH(out, (struct scope_value){value.on_stack ? VALUE_ON_STACK : VALUE_IN_REGISTER,
                                               value.number, .narrow = narrow});
    }
    return fits && !reader.stream.failed;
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
