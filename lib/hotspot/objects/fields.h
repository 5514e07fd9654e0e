/* Java fields by name, from both forms of a class's field table, and the text of a String. */
#pragma once

#include "hotspot/objects/java_heap.h"

/* The fields whose offsets are cached for each class. */
enum java_field {
#define JAVA_FIELD(id, class_name, name) JF_##id,
#include "hotspot/objects/java_fields.def"
#undef JAVA_FIELD
    JAVA_FIELD_COUNT
};

/* 0 if the object has no such field, so this also proves that it is of the declaring class. */
uint64_t field_address(struct java_heap *heap, uint64_t object, enum java_field field);
/* A primitive of `width` bytes. False, with `*out` 0, if it is absent or unreadable. */
bool field_uint(struct java_heap *heap, uint64_t object, enum java_field field, size_t width,
                uint64_t *out);
/* A reference; 0 if it is null, absent or unreadable. */
uint64_t field_object(struct java_heap *heap, uint64_t object, enum java_field field);
/* The offset of any field that the InstanceKlass itself declares, or 0. Not cached. */
uint32_t field_offset(struct vm *vm, uint64_t klass, const char *name);
/* The address of such a field that is static, which is in the class's mirror; or 0. */
uint64_t field_static_address(struct java_heap *heap, uint64_t klass, const char *name);

/* A String or a char[] as UTF-8, in `vm->names`; NULL for any other object. */
const char *java_string_text(struct java_heap *heap, uint64_t object);
/* The same, but cut after `limit` UTF-16 units in place of MAX_JAVA_TEXT. */
const char *java_string_start(struct java_heap *heap, uint64_t object, size_t limit);

/* A FieldInfo. */
struct field_info {
    uint64_t name, signature; /* Symbols. */
    uint32_t offset;
    uint16_t access;
    bool is_injected; /* The JVM has added it, and reflection does not show it. */
};

/* A place among the fields that one InstanceKlass declares, like HotSpot's AllFieldStream. */
struct field_stream {
    struct vm *vm;
    uint64_t pool, array;
    struct vm_stream bytes;
    uint64_t index, count, declared, generic;
    uint32_t known_flags, flags_with_value; /* Of FieldFlags. */
};

/* Doubts LAYOUT_FIELDS unless the fields of java.lang.Thread can be followed to their end. */
void fields_check_layout(struct vm *vm);

/* Before the first field. A table that is unreadable has none. */
struct field_stream field_stream_open(struct vm *vm, uint64_t klass);
/* The next field; false after the last. Unless `wanted` is NULL, the next of that name, of which
 * only the offset is then sure to be set. A value object that lies flat in its holder is no
 * reference, and is left out. */
bool field_stream_next(struct field_stream *fields, const char *wanted, struct field_info *out);
