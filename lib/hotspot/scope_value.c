#include "hotspot/scope_value.h"

enum { MAX_VALUES = 4096, MAX_NESTING = 64 };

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
    /* JDK 22 put a boolean before the class, whose tag is never that small. */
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
        read_value(reader); /* Which candidate it is */
        read_value(reader); /* The object, if it is none of them */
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
