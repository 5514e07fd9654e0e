/* The names and classes of an HPROF file, and how the objects of each class are written. An
 * object's id is its address, and a class's that of its mirror. */
#pragma once

#include "base/intern.h"
#include "heap/hprof/records.h"
#include "heap/live_heap.h"

enum { HPROF_NORMAL_OBJECT = 2 }; /* The type of a reference. */

struct hprof_field {
    uint32_t offset; /* Inside every instance; 0 for one that is written as null. */
    uint8_t type, size;
    uint32_t name;
};

struct hprof_class {
    uint64_t id; /* 0 if it is left out. */
    const struct hprof_class *super;
    /* Its own, and if it has instances, then each superclass's. */
    VEC(struct hprof_field) fields;
    size_t own_fields;
    uint32_t values_size; /* Of all those, in an instance dump. */
    uint8_t element_type; /* Of an array class. */
};

struct hprof_classes {
    struct live_heap *heap;
    size_t id_size;
    struct records strings;
    struct intern names;
    struct hprof_class *by_shape;
    struct addrmap shapes;    /* From a Klass. */
    struct addrmap constants; /* The resolved references that class dumps hold. */
    address_list ids;         /* Sorted. */
};

/* Chooses the classes that are alive. Appends their HPROF_LOAD_CLASS records to `loads`, and their
 * dumps to `dumps`. The heap must have been marked. */
void hprof_classes_open(struct hprof_classes *classes, struct live_heap *heap,
                        struct records *loads, struct records *dumps);
/* Frees what it holds. */
void hprof_classes_close(struct hprof_classes *classes);

/* The id of a text, which is added to `strings` if it is new. NULL is the empty text. */
uint32_t hprof_name(struct hprof_classes *classes, const char *text);
/* By which a frame cites the class; 0 if that is left out. */
uint32_t hprof_class_serial(const struct hprof_classes *classes, uint64_t klass);
/* Whether this is the id of a class. Safe on several threads. */
bool hprof_is_class(const struct hprof_classes *classes, uint64_t id);
/* The id of an object, or 0 if it is not alive. */
uint64_t hprof_id_if_live(const struct live_heap *heap, uint64_t object);

/* The value of a field, which for a reference is an id. */
static inline uint64_t hprof_field_value(const struct object_model *model,
                                         const struct object *object,
                                         const struct hprof_field *field)
{
    if (!field->offset)
        return 0;
    if (field->type == HPROF_NORMAL_OBJECT)
        return object_identity(model, object_reference_at(model, object, field->offset));
    if (field->size >= 4)
        return object_uint(model, object, field->offset, field->size);
    /* It has a header before it, but may have nothing after. */
    return object_uint(model, object, field->offset + field->size - 4U, 4) >> 8 * (4 - field->size);
}
